/* Time, in milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CLOCK_TEXT_SIZE = 32 };

/* Since the Unix epoch. */
int64_t clock_now_ms(void);

/* For deadlines: it never steps. */
int64_t clock_monotonic_ms(void);

/* What is left until a monotonic deadline, as a poll timeout. A deadline of 0 is none: -1. */
int clock_timeout_until(int64_t deadline_ms);

/* RFC 3339 in UTC: 2030-01-31T12:00:00Z, or with milliseconds 2030-01-31T12:00:00.000Z. */
void clock_format(int64_t time_ms, char out[CLOCK_TEXT_SIZE]);
void clock_format_precise(int64_t time_ms, char out[CLOCK_TEXT_SIZE]);

/* Reads either form above, and nothing else. */
bool clock_parse(const char *text, int64_t *time_ms);

/* Reads a whole number and a unit, one of s, m, h, d and w, up to 100 years: "14d". */
bool clock_parse_duration(const char *text, int64_t *duration_ms);
