#include "common/zon/number.h"

#include "common/base/buffer.h"

#include <locale.h>
#include <stdlib.h>

/* Copies a run of digits without the single underscores between them. False if it has none. */
static bool take_digits(const char **at, unsigned base, struct buffer *digits)
{
    const char *start = *at;
    while (zon_digit_value(**at) < base) {
        buffer_append_byte(digits, *(*at)++);
        if (**at == '_' && zon_digit_value((*at)[1]) < base) {
            ++*at;
        }
    }
    return *at > start;
}

static unsigned base_of(const char *text)
{
    if (text[0] != '0') {
        return 10;
    }
    switch (text[1]) {
    case 'x':
        return 16;
    case 'o':
        return 8;
    case 'b':
        return 2;
    default:
        return 10;
    }
}

/* Copies a fraction and an exponent, either of which may be absent. False if one is malformed. */
static bool take_float_tail(const char **at, unsigned base, struct buffer *digits)
{
    char marker = base == 16 ? 'p' : 'e';
    if (**at == '.') {
        buffer_append_byte(digits, *(*at)++);
        if (!take_digits(at, base, digits) && (**at | 0x20) != marker) {
            return false;
        }
    }
    if ((**at | 0x20) != marker) {
        return true;
    }
    buffer_append_byte(digits, *(*at)++);
    if (**at == '+' || **at == '-') {
        buffer_append_byte(digits, *(*at)++);
    }
    return take_digits(at, 10, digits);
}

static void convert_integer(const char *digits, unsigned base, struct zon_value *value)
{
    int64_t integer = 0;
    double real = 0;
    bool fits = true;
    for (; *digits != '\0'; digits++) {
        unsigned digit = zon_digit_value(*digits);
        real = real * base + digit;
        fits = fits && !__builtin_mul_overflow(integer, base, &integer) &&
               !__builtin_add_overflow(integer, digit, &integer);
    }
    value->kind = fits ? ZON_INTEGER : ZON_FLOAT;
    if (fits) {
        value->integer = integer;
    } else {
        value->real = real;
    }
}

/* Only the C locale's decimal point is right here, whatever the program has chosen. */
static double convert_float(const char *digits, unsigned base)
{
    AUTO_FREE char *text = xasprintf("%s%s", base == 16 ? "0x" : "", digits);
    locale_t plain = memory_required(newlocale(LC_ALL_MASK, "C", NULL));
    double real = strtod_l(text, NULL, plain);
    freelocale(plain);
    return real;
}

int zon_scan_number(struct zon_scanner *scanner, struct zon_value *value, struct error *error)
{
    unsigned base = base_of(scanner->at);
    const char *at = scanner->at + (base == 10 ? 0 : 2);
    AUTO_BUFFER struct buffer digits = {0};
    bool valid = take_digits(&at, base, &digits) || (base == 16 && *at == '.');
    size_t whole_length = digits.length;
    if (valid && base >= 10) {
        valid = take_float_tail(&at, base, &digits);
    }
    if (!valid || zon_word_length(at) > 0 || *at == '.') {
        return zon_error(error, scanner->place,
                         "malformed number. Write it like 300, 2.5, 1e6 or 0xff, and put anything "
                         "with a unit in quotes");
    }
    if (base == 10 && whole_length > 1 && *scanner->at == '0') {
        return zon_error(error, scanner->place,
                         "a number cannot start with 0. Leave it out, or write 0o for octal");
    }
    if (digits.length == whole_length) {
        convert_integer(buffer_text(&digits), base, value);
    } else {
        value->kind = ZON_FLOAT;
        value->real = convert_float(buffer_text(&digits), base);
    }
    zon_advance(scanner, (size_t)(at - scanner->at));
    return 0;
}
