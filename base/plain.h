// Numbers in text have a decimal point, whatever locale the calling program has set.
#ifndef SQ_BASE_PLAIN_H
#define SQ_BASE_PLAIN_H

#include <locale.h>
#include <stdarg.h>
#include <stdbool.h>

// Puts this thread in the C locale, until the result is handed back.
locale_t sq_enter_plain_locale(void);
void sq_leave_plain_locale(locale_t callers);

// vasprintf, in that locale.
int sq_plain_format(char **text, const char *format, va_list arguments);

// The fewest significant digits that read back as the value: 1e-5, and not 9.9999997473787516e-6, for a float.
int sq_digits_needed(double value, bool as_float);

#endif
