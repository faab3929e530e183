// Numbers are compared digit by digit, and formats are patterns.
#include "models/grammar/scalars.h"

#include "base/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INTEGER_DIGITS = 18, EXACT_DIGITS = 15, MAX_MODULUS = 1000 };

sq_decimal sq_decimal_of(const json_t *number) {
  sq_decimal decimal = {0};
  const double value = json_number_value(number);
  if (json_is_integer(number) || value == 0) {
    snprintf(decimal.text, sizeof decimal.text, "%" JSON_INTEGER_FORMAT, json_integer_value(number));
  } else {
    int places = fabs(value) < 1 ? (int)-log10(fabs(value)) : 0;
    do snprintf(decimal.text, sizeof decimal.text, "%.*f", places++, value);
    while (strtod(decimal.text, NULL) != value);
  }
  decimal.start = value < 0;
  decimal.whole = strspn(decimal.text + decimal.start, "0123456789");
  char *point = decimal.text + decimal.start + decimal.whole;
  if (*point) {
    *point = '.'; // whatever the locale
    decimal.places = strlen(point + 1);
  }
  return decimal;
}

static sq_term *pattern_of(sq_terms *t, const char *pattern) { return sq_term_pattern(t, sq_span_of(pattern)); }
static sq_term *negated(sq_terms *t, sq_term *term) { return sq_term_then(t, sq_term_range(t, '-', '-'), term); }

// Unsigned numbers beyond the size of `bound`, built from its last digit to its first.
static sq_term *larger_than(sq_terms *t, const sq_decimal *bound, bool or_equal) {
  const char *digits = bound->text + bound->start;
  sq_term *digit = sq_term_range(t, '0', '9'), *any_fraction = pattern_of(t, "^(\\.\\d*)?$");
  sq_term *rest = pattern_of(t, or_equal ? "^\\d*$" : "^0*[1-9]\\d*$");
  for (size_t i = bound->whole + bound->places; i > bound->whole; i--)
    rest = sq_term_or(t, sq_term_then(t, sq_term_range(t, digits[i] + 1, '9'), t->all),
                      sq_term_then(t, sq_term_range(t, digits[i], digits[i]), rest));
  rest = sq_term_then(t, sq_term_range(t, '.', '.'), rest);
  if (or_equal && !bound->places) rest = any_fraction;
  for (size_t i = bound->whole; i--;) {
    const uint32_t left = (uint32_t)(bound->whole - i - 1);
    sq_term *free_rest = sq_term_then(t, sq_term_repeat(t, digit, left, left), any_fraction);
    rest = sq_term_or(t, sq_term_then(t, sq_term_range(t, digits[i] + 1, '9'), free_rest),
                      sq_term_then(t, sq_term_range(t, digits[i], digits[i]), rest));
  }
  const uint32_t longer = (uint32_t)bound->whole + 1;
  return sq_term_or(t, rest, sq_term_then(t, sq_term_repeat(t, digit, longer, longer), t->all));
}

sq_term *sq_term_above(sq_terms *t, const sq_decimal *bound, bool or_equal) {
  if (!bound->start) return larger_than(t, bound, or_equal);
  return sq_term_not(t, negated(t, larger_than(t, bound, !or_equal)));
}

sq_term *sq_term_multiples(sq_terms *t, const sq_decimal *factor) {
  uint32_t modulus = 0, zeros = 0; // the factor without its point, and without the zeros that end it
  const char *end = strchr(factor->text, '\0');
  for (; end[-1] == '0'; end--) zeros++;
  for (const char *digit = factor->text; digit < end && modulus <= MAX_MODULUS; digit++)
    if (*digit != '.') modulus = modulus * 10 + (uint32_t)(*digit - '0');
  if (modulus > MAX_MODULUS) return NULL;
  sq_term *multiple = sq_term_make(t, (sq_term){SQ_TERM_MULTIPLE, .numbers = {modulus, 0, (uint32_t)factor->places}});
  sq_term *zero = sq_term_range(t, '0', '0');
  multiple = sq_term_or(t, zero, sq_term_then(t, multiple, sq_term_repeat(t, zero, zeros, zeros)));
  return sq_term_or(t, multiple, negated(t, multiple));
}

sq_term *sq_term_decimals(sq_terms *t, bool fractions, size_t whole, size_t places) {
  char text[80];
  snprintf(text, sizeof text, "^(0|[1-9]\\d{0,%d})$", (int)sq_max(INTEGER_DIGITS, (int64_t)whole + 1) - 1);
  sq_term *size = pattern_of(t, text);
  if (fractions) {
    snprintf(text, sizeof text, "^0\\.0{0,%zu}\\d{1,%d}$", places, EXACT_DIGITS);
    size = sq_term_or(t, size, pattern_of(t, text));
    snprintf(text, sizeof text, "^(?=.{3,%d}$)[1-9]\\d*\\.\\d+$", EXACT_DIGITS + 1);
    size = sq_term_or(t, size, pattern_of(t, text));
  }
  return sq_term_or(t, size, negated(t, sq_term_and(t, size, pattern_of(t, "^[0.]*[1-9]"))));
}

sq_term *sq_term_numbers(sq_terms *t, bool fractions) {
  return pattern_of(t,
                    fractions ? "^-?(0|[1-9]\\d{0,17})(\\.\\d{1,20})?([eE][-+]?\\d\\d?)?$" : "^(0|-?[1-9]\\d{0,17})$");
}

// ---- Formats. Where a standard allows more than programs take, the pattern keeps to the part that they do.

#define LEAP_YEAR "(\\d\\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
#define YEAR "([1-9]\\d{3}|0[1-9]\\d\\d|00[1-9]\\d|000[1-9])"
#define DATE                                                                                                           \
  "(" YEAR "-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|" LEAP_YEAR "-02-29)"
#define MINUTE "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME MINUTE ":[0-5]\\d(\\.\\d{1,9})?(Z|[-+]" MINUTE ")"
#define COUNT "\\d{1,6}"
#define HOURS "T(" COUNT "H(" COUNT "M(" COUNT "S)?)?|" COUNT "M(" COUNT "S)?|" COUNT "S)"
#define DAYS "(" COUNT "Y(" COUNT "M(" COUNT "D)?)?|" COUNT "M(" COUNT "D)?|" COUNT "D)"
#define LABEL "[a-zA-Z\\d]([a-zA-Z\\d-]{0,38}[a-zA-Z\\d])?"
#define DOMAIN_NAME "(" LABEL "\\.){1,4}[a-zA-Z]{2,18}"
#define MAILBOX "[\\w+-]{1,20}(\\.[\\w+-]{1,20}){0,2}@" DOMAIN_NAME
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define HEX "[\\da-fA-F]"
#define GROUP HEX "{1,4}"
#define GROUPS(more) "(" GROUP "(:" GROUP "){0," #more "})?"
#define IPV6                                                                                                           \
  "(" GROUP "(:" GROUP                                                                                                 \
  "){7}|::" GROUPS(6) "|" GROUPS(0) "::" GROUPS(5) "|" GROUPS(1) "::" GROUPS(4) "|" GROUPS(2) "::" GROUPS(             \
      3) "|" GROUPS(3) "::" GROUPS(2) "|" GROUPS(4) "::" GROUPS(1) "|" GROUPS(5) "::" GROUPS(0) "|" GROUPS(6) "::)"
#define UUID(version, variant) HEX "{8}-" HEX "{4}-" version HEX "{3}-" variant HEX "{3}-" HEX "{12}"
#define URI_PART(most) "([\\w.~!$&'()*+,;=:@/?-]|%" HEX HEX "){0," #most "}"
#define URI_TAIL "([/?]" URI_PART(500) ")?(#" URI_PART(100) ")?"
#define URI "[a-z][a-z\\d+.-]{0,15}://(" DOMAIN_NAME "|localhost|" IPV4 ")(:([1-5]\\d{4}|[1-9]\\d{0,3}))?" URI_TAIL
#define LOOSE_DOMAIN "[a-z\\d]+([.-][a-z\\d]+)*\\.[a-z]{2,}"
#define BASE64(signs)                                                                                                  \
  "([a-zA-Z\\d" signs "]{4})*([a-zA-Z\\d" signs "]([AQgw]=|[a-zA-Z\\d" signs "][AEIMQUYcgkosw048])=)?"

static const struct {
  const char *names; // each between spaces
  const char *pattern;
  const char *loose; // for under a maxLength, which makes every count in a pattern cost many states
} formats[] = {
    {" date ", DATE},
    {" time ", TIME},
    {" date-time ", DATE "T" TIME},
    {" duration ", "P(" DAYS "(" HOURS ")?|" HOURS "|" COUNT "W)"},
    {" email idn-email ", MAILBOX, "[\\w+-]+(\\.[\\w+-]+)*@" LOOSE_DOMAIN},
    {" hostname idn-hostname ", LABEL "(\\." LABEL "){0,5}", "[a-z\\d]{1,20}([.-][a-z\\d]{1,20}){0,2}"},
    {" ipv4 ", IPV4},
    {" ipv6 ", IPV6},
    {" ipvanyaddress ", IPV4 "|" IPV6},
    {" uuid ", UUID(HEX, HEX)},
    {" uuid1 ", UUID("1", "[89abAB]")},
    {" uuid3 ", UUID("3", "[89abAB]")},
    {" uuid4 ", UUID("4", "[89abAB]")},
    {" uuid5 ", UUID("5", "[89abAB]")},
    {" uuid7 ", UUID("7", "[89abAB]")},
    {" uri iri url ", URI, "[a-z]+://" LOOSE_DOMAIN "([/?]" URI_PART() ")?"},
    {" uri-reference iri-reference ", URI "|[\\w.~-]{0,100}" URI_TAIL, "[a-z]+://" LOOSE_DOMAIN "|(/[\\w.~-]+)+"},
    {" json-pointer ", "(/([^~/]|~[01])*)*"},
    {" byte base64 ", BASE64("+/")},
    {" base64url ", BASE64("_-")},
    // These say how a value is stored or shown.
    {" password binary path file-path directory-path float double ", NULL},
};

static sq_term *whole_matches(sq_terms *t, const char *pattern) {
  char anchored[2048];
  snprintf(anchored, sizeof anchored, "^(%s)$", pattern);
  return pattern_of(t, anchored);
}

sq_term *sq_term_format(sq_terms *t, const char *name, uint32_t max_length) {
  char word[32];
  if (!*name || strchr(name, ' ') || snprintf(word, sizeof word, " %s ", name) >= (int)sizeof word) return NULL;
  for (size_t i = 0; i < SQ_COUNT(formats); i++) {
    if (!strstr(formats[i].names, word)) continue;
    if (!formats[i].pattern) return t->all;
    sq_term *term = whole_matches(t, formats[i].pattern);
    return term->longest > max_length && formats[i].loose ? whole_matches(t, formats[i].loose) : term;
  }
  return NULL;
}
