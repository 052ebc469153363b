/* The types of unquoted scalars: YAML 1.1 as kubectl reads it, without dates and base 60. */
#include "common/data/yaml_internal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static json_t *read_integer(const char *text)
{
    const char *digits = text + (*text == '+' || *text == '-');
    int base = *digits == '0' ? 8 : 10;
    if (digits[0] == '0' && digits[1] && strchr("xXoObB", digits[1])) {
        base = tolower(digits[1]) == 'x' ? 16 : tolower(digits[1]) == 'o' ? 8 : 2;
        digits += 2;
    }
    if (!*digits || digits[strspn(digits, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")])
        return NULL;
    auto_free char *signed_digits = format("%s%s", *text == '-' ? "-" : "", digits);
    char *end;
    errno = 0;
    long long number = strtoll(signed_digits, &end, base);
    return errno || *end ? NULL : json_integer(number);
}

static json_t *read_real(const char *text)
{
    if (text[strspn(text, "0123456789+-.eE")])
        return NULL;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number))
        return NULL;
    /* kubectl sends 3.0 as 3. */
    bool whole = number == trunc(number) && fabs(number) < 0x1p63;
    return whole ? json_integer((json_int_t)number) : json_real(number);
}

static json_t *read_number(const char *text)
{
    auto_free char *bare = xcalloc(strlen(text) + 1, 1);
    for (char *out = bare; *text; text++)
        if (*text != '_')
            *out++ = *text;
    json_t *integer = read_integer(bare);
    return integer ? integer : read_real(bare);
}

json_t *yaml_resolve(const char *text)
{
    if (is_listed(WORDS("", "~", "null", "Null", "NULL"), text))
        return json_null();
    if (is_listed(WORDS("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"),
                  text))
        return json_true();
    if (is_listed(WORDS("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"),
                  text))
        return json_false();
    if (is_listed(WORDS(".inf", ".Inf", ".INF"), text + (*text == '+' || *text == '-')) ||
        is_listed(WORDS(".nan", ".NaN", ".NAN"), text))
        return NULL;
    json_t *number = strchr("0123456789+-.", *text) ? read_number(text) : NULL;
    return number ? number : json_string(text);
}
