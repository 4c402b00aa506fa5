/*
 * One request and its answer, free of any HTTP library.
 *
 * A handler returns 0, with an `answer` or with none for 204. It refuses with request_fail or
 * request_refuse. Any other failure is the server's own: it is logged, and answered with 500, or
 * with 503 if the database is unavailable.
 */
#pragma once

#include "policyd/http/server.h"

enum request_header {
    HEADER_HOST,
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_DIGEST,
    HEADER_SIGNATURE_INPUT,
    HEADER_SIGNATURE,
    HEADER_COOKIE,
    HEADER_CONSOLE,
    HEADER_COUNT,
};

enum { PEER_SIZE = 64 };

struct request {
    struct server *server;
    const char *method;
    char *target;                      /* The path and query, exactly as they were sent. */
    const char *headers[HEADER_COUNT]; /* NULL where absent. */
    struct buffer content;
    char peer[PEER_SIZE];
    int64_t started_ms; /* Monotonic. */

    /* Set before the handler runs. */
    const struct route *route;
    cJSON *query;     /* Decoded parameters, all strings. */
    cJSON *body;      /* An object, for a route that takes one. */
    bool awaits_body; /* The caller is to be checked before a large body is read. */
    cJSON *caller;    /* The row of the token or the device. */

    /*
     * A handler that sets `hold_until_ms`, a monotonic time, and gives no answer, is run again with
     * `was_held` set when anything changes or that time comes. It must not use the store then.
     */
    int64_t hold_until_ms;
    bool was_held;

    unsigned status; /* 0 until it is decided. */
    cJSON *answer;
    struct buffer text; /* The answer instead, if `text_type` is set. */
    const char *text_type;
    const char *location; /* Of a redirection. */
    char *set_cookie;
    cJSON *acts; /* What was audited, for request_report. */
};

/* A token's role includes those listed before it. */
enum access { ACCESS_PUBLIC, ACCESS_DEVICE, ACCESS_REVIEWER, ACCESS_PUBLISHER, ACCESS_ADMIN };

struct route {
    const char *method;
    const char *path;
    enum access access;
    size_t body_limit;             /* 0 if it takes no body. */
    const char *const *parameters; /* NULL-terminated; NULL for none. */
    int (*handle)(struct request *request, struct error *error);
};

/* Refuses with a status and the message already in the error. Returns -1. */
int request_refuse(struct request *request, unsigned status);

/* Records a message and refuses with it. Yields -1. */
#define request_fail(request, status, ...) \
    (error_record(__VA_ARGS__), request_refuse(request, status))

/* Starts the answer, and returns it to be filled. */
cJSON *request_answer(struct request *request);

/* Turns a failure into the status and the answer {"error"}. */
void request_answer_error(struct request *request, const struct error *error);

/* Fills `query`. A parameter that is not in the NULL-terminated `known`, or repeats, is refused. */
int request_parse_query(struct request *request, const char *const *known, struct error *error);

/* Reads a parameter from `minimum` to `maximum`. Leaves `*value` alone if it is absent. */
int request_number(struct request *request, const char *name, int64_t minimum, int64_t maximum,
                   int64_t *value, struct error *error);

struct list_page {
    int64_t after;
    int64_t limit;
};

/* Reads the parameters of a paged list. By default it starts at 0, and takes `most` items. */
int request_page(struct request *request, int64_t most, struct list_page *page,
                 struct error *error);

/*
 * Records the caller's act, such as "release.publish", in the audit table. Call it in the act's own
 * transaction. `subject` and `detail` may be NULL.
 */
int request_audit(struct request *request, const char *act, const char *subject, const char *detail,
                  struct error *error);

/* As request_audit, for a caller that has no token. */
int request_audit_as(struct request *request, const char *actor, const char *act,
                     const char *subject, const char *detail, struct error *error);

/* Runs `work` in a transaction. */
int request_transact(struct request *request, int (*work)(struct request *, struct error *),
                     struct error *error);

/* Reports a request that has its status, and its acts. Routine successes are left out. */
void request_report(const struct request *request);

void request_finish(struct request *request);
