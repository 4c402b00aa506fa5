#include "common/base/clock.h"

#include "common/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_now_ms(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_monotonic_ms(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int clock_timeout_until(int64_t deadline_ms)
{
    if (deadline_ms == 0) {
        return -1;
    }
    int64_t left = deadline_ms - clock_monotonic_ms();
    if (left > INT_MAX) {
        return INT_MAX;
    }
    return left > 0 ? (int)left : 0;
}

void clock_format(int64_t time_ms, char out[CLOCK_TEXT_SIZE])
{
    time_t seconds = (time_t)(time_ms / 1000);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    strftime(out, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%SZ", &parts);
}

void clock_format_precise(int64_t time_ms, char out[CLOCK_TEXT_SIZE])
{
    clock_format(time_ms, out);
    size_t length = strlen(out) - 1;
    snprintf(out + length, CLOCK_TEXT_SIZE - length, ".%03uZ",
             (unsigned)((uint64_t)time_ms % 1000));
}

bool clock_parse(const char *text, int64_t *time_ms)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest == NULL) {
        return false;
    }
    int64_t value = (int64_t)timegm(&parts) * 1000;
    char again[CLOCK_TEXT_SIZE];
    if (rest[0] == '.' && strspn(rest + 1, "0123456789") == 3) {
        value += (rest[1] - '0') * 100 + (rest[2] - '0') * 10 + (rest[3] - '0');
        clock_format_precise(value, again);
    } else {
        clock_format(value, again);
    }
    /* Printing it back catches all that strptime forgives, such as February the 30th. */
    if (value < 0 || !text_equal(text, again)) {
        return false;
    }
    *time_ms = value;
    return true;
}

bool clock_parse_duration(const char *text, int64_t *duration_ms)
{
    static const char units[] = "smhdw";
    static const uint64_t seconds[] = {1, 60, 3600, 86400, 604800};
    static const uint64_t century = UINT64_C(36525) * 86400;
    size_t length = strlen(text);
    const char *unit = length > 1 ? strchr(units, text[length - 1]) : NULL;
    if (unit == NULL) {
        return false;
    }
    AUTO_FREE char *digits = xstrndup(text, length - 1);
    uint64_t count = 0;
    if (!text_parse_unsigned(digits, century / seconds[unit - units], &count)) {
        return false;
    }
    *duration_ms = (int64_t)(count * seconds[unit - units] * 1000);
    return true;
}
