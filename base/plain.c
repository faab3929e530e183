// The C locale, for one thread at a time.
#include "base/plain.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

// The C library keeps this locale ready, so nothing is allocated.
locale_t sq_enter_plain_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }

void sq_leave_plain_locale(locale_t callers) {
  const locale_t plain = uselocale(callers);
  if (plain != callers) freelocale(plain);
}

int sq_plain_format(char **text, const char *format, va_list arguments) {
  const locale_t callers = sq_enter_plain_locale();
  const int size = vasprintf(text, format, arguments);
  sq_leave_plain_locale(callers);
  return size;
}

int sq_digits_needed(double value, bool as_float) {
  int digits = as_float ? FLT_DIG : DBL_DIG;
  for (char text[32]; digits < DBL_DECIMAL_DIG; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    const double read = strtod(text, NULL);
    if (as_float ? (float)read == (float)value : read == value) break;
  }
  return digits;
}
