/* JSON-RPC as the Agent Client Protocol frames it, with a message on each line. */
#pragma once

#include "common/base/json.h"

enum {
    WIRE_MESSAGE_LIMIT = 16 << 20, /* From the editor or an agent. */
    WIRE_SENT_LIMIT = 32 << 20,    /* To the editor. The protocol's own SDK takes no more. */
    WIRE_NAME_LIMIT = 1024,        /* A method, or an id that is a string. */
};

enum wire_code {
    WIRE_NOT_JSON = -32700,
    WIRE_BAD_REQUEST = -32600,
    WIRE_NO_METHOD = -32601,
    WIRE_BAD_PARAMETERS = -32602,
    WIRE_FAILED = -32603,
    WIRE_CANCELLED = -32800,
    WIRE_NOT_FOUND = -32002,
};

/* Gets each line that is not blank. `line->overflowed` says that only its start is there. */
typedef void wire_line_handler(void *context, const struct buffer *line);

/* Cuts a stream into lines. `line` holds the unfinished one, and must have a limit. */
void wire_feed(struct buffer *line, const char *bytes, size_t length, wire_line_handler *handler,
               void *context);

/* Feeds what one read gives. Returns how much that was, 0 if nothing is ready, or -1 at the end. */
int wire_read(struct buffer *line, int fd, wire_line_handler *handler, void *context);

/* Gives a well-formed message; or NULL, and in `*refusal` the error to send back. */
cJSON *wire_parse(const struct buffer *line, cJSON **refusal);

/* These copy `id`, and take `parameters` and `result`. A NULL result is an empty one. */
NEVER_NULL cJSON *wire_notification(const char *method, cJSON *parameters);
NEVER_NULL cJSON *wire_request(int64_t id, const char *method, cJSON *parameters);
NEVER_NULL cJSON *wire_result(const cJSON *id, cJSON *result);
NEVER_NULL cJSON *wire_error(const cJSON *id, enum wire_code code, const char *text);

/* {key: value} */
NEVER_NULL cJSON *wire_object(const char *key, const char *value);

/* Who we are, for either side's "initialize". */
NEVER_NULL cJSON *wire_identity(void);

/* Sends a message to the editor, and releases it. False if it was too large, and so was dropped. */
bool wire_send(cJSON *message);
