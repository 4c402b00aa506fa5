/*
 * One error object, recorded and returned in a single expression.
 *
 * A function that can fail takes `struct error *` last, returns 0 or -1, and sets its outputs only
 * on success. A message says what failed, on what, and what the user can do.
 */
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>

struct error {
    char message[2048]; /* May hold untrusted text: sanitise it before it reaches a terminal. */
    int number;         /* The errno behind the failure, or 0. */
};

/* Records a message. Yields -1. */
#define error_set(...) error_failed(error_record(__VA_ARGS__))

/* Records "message: strerror(errno)". Yields -1. */
#define error_errno(...) error_failed(error_record_errno(__VA_ARGS__))

/* Turns the recorded message into "context: message". Yields -1. */
#define error_wrap(...) error_failed(error_record_context(__VA_ARGS__))

/* Turns the recorded message into "message. Advice". Yields -1. */
#define error_advise(...) error_failed(error_record_advice(__VA_ARGS__))

bool error_is_set(const struct error *error);
void error_clear(struct error *error);

/* The workings of the macros, split so that compilers and analysers can see the -1. */
struct error *error_record(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
struct error *error_record_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
struct error *error_record_context(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
struct error *error_record_advice(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_failed(const struct error *error)
{
    (void)error;
    return -1;
}
