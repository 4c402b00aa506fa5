/*
 * One error object, recorded and returned in a single expression.
 *
 * A function that can fail takes `struct error *` last, returns 0 or -1, and sets its outputs only
 * on success. A message says what failed, on what, and what the user can do.
 */
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>

/* The failures that some caller acts on. A system call's failure is told by its errno instead. */
enum error_kind {
    ERROR_OTHER,
    ERROR_CANCELLED,
    ERROR_TIMED_OUT,

    ERROR_REFUSED,      /* By the gate. */
    ERROR_WORK_REFUSED, /* An apply would change what it may not, or passes a limit. */
    ERROR_MOVED,        /* A ref is no longer where an apply found it. */
    ERROR_IN_THE_WAY,   /* An apply would overwrite or disturb something of the developer's. */
    ERROR_HALF_DONE,    /* An apply could be neither finished nor taken back, for now. */
    ERROR_BLOCKED,      /* The relay would not carry a connection that the gate permitted. */
    ERROR_OVER_BUDGET,
    ERROR_CONTEXT_FULL, /* The conversation does not fit the model. */
    ERROR_ANSWERED,     /* An MCP server answered with an error of its own. */

    ERROR_NETWORK,
    ERROR_UNTRUSTED_SERVER, /* It could not prove who it is. */
    ERROR_SERVER_FAULT,     /* HTTP status 500. */
    ERROR_REVOKED,          /* This device is. */
    ERROR_LOG_CONFLICT,     /* The server's log does not extend what was seen of it before. */

    ERROR_EMPTY_LOG,   /* A session's. */
    ERROR_DAMAGED_LOG, /* Its chain is broken, or another device or session began it. */

    ERROR_MISSING_KEY,          /* The server lacks a signing key that a release names. */
    ERROR_DATABASE_UNAVAILABLE, /* For now: a later try may work. */
};

struct error {
    char message[2048]; /* May hold untrusted text: sanitise it before it reaches a terminal. */
    int number;         /* The errno behind the failure, or 0. */
    enum error_kind kind;
};

/* Records a message. Yields -1. */
#define error_set(...) error_failed(error_record(__VA_ARGS__))

/* Records "message: strerror(errno)". Yields -1. */
#define error_errno(...) error_failed(error_record_errno(__VA_ARGS__))

/* Turns the recorded message into "context: message". Yields -1. */
#define error_wrap(...) error_failed(error_record_context(__VA_ARGS__))

/* Turns the recorded message into "message. Advice". Yields -1. */
#define error_advise(...) error_failed(error_record_advice(__VA_ARGS__))

/* Gives the recorded error a kind. Yields -1. */
static inline int error_mark(struct error *error, enum error_kind kind)
{
    error->kind = kind;
    return -1;
}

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
