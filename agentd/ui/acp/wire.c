#include "agentd/ui/acp/wire.h"

#include "agentd/session/model/json_repair.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10 };

void wire_feed(struct buffer *line, const char *bytes, size_t length, wire_line_handler *handler,
               void *context)
{
    while (length > 0) {
        const char *end = memchr(bytes, '\n', length);
        size_t size = end != NULL ? (size_t)(end - bytes) : length;
        size_t room = line->limit - line->length;
        buffer_append(line, bytes, size < room ? size : room);
        line->overflowed |= size > room;
        if (end == NULL) {
            return;
        }
        if (strspn(buffer_text(line), " \t\r") < line->length || line->overflowed) {
            handler(context, line);
        }
        buffer_truncate(line, 0);
        line->overflowed = false;
        bytes += size + 1;
        length -= size + 1;
    }
}

int wire_read(struct buffer *line, int fd, wire_line_handler *handler, void *context)
{
    char bytes[READ_SIZE];
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof(bytes)));
    if (count > 0) {
        wire_feed(line, bytes, (size_t)count, handler, context);
        return (int)count;
    }
    if (count < 0 && errno == EAGAIN) {
        return 0;
    }
    wire_feed(line, "\n", 1, handler, context);
    return -1;
}

static bool is_name(const cJSON *value)
{
    return cJSON_IsString(value) && strlen(value->valuestring) <= WIRE_NAME_LIMIT;
}

static const char *find_fault(const cJSON *message)
{
    const cJSON *id = json_get(message, "id");
    const cJSON *method = json_get(message, "method");
    const cJSON *parameters = json_get(message, "params");
    if (!text_equal(json_string(message, "jsonrpc"), "2.0")) {
        return "a message is one object, with \"jsonrpc\": \"2.0\"";
    }
    if (id != NULL && !cJSON_IsNumber(id) && !cJSON_IsNull(id) && !is_name(id)) {
        return "\"id\" must be a number, or a string of at most 1 KiB";
    }
    if (method == NULL) {
        bool has_result = json_get(message, "result") != NULL;
        return id != NULL && has_result != (json_get(message, "error") != NULL)
                   ? NULL
                   : "a message needs a \"method\", or an \"id\" with a \"result\" or an \"error\"";
    }
    if (!is_name(method)) {
        return "\"method\" must be a string of at most 1 KiB";
    }
    return parameters == NULL || cJSON_IsNull(parameters) || cJSON_IsObject(parameters)
               ? NULL
               : "\"params\" must be an object";
}

cJSON *wire_parse(const struct buffer *line, cJSON **refusal)
{
    AUTO_JSON cJSON *message = NULL;
    struct error error = {0};
    if (line->overflowed) {
        *refusal = wire_error(NULL, WIRE_BAD_REQUEST, "the message is longer than 16 MiB");
        return NULL;
    }
    if (repair_parse(buffer_text(line), line->length, &message, &error) < 0) {
        *refusal = wire_error(NULL, WIRE_NOT_JSON, error.message);
        return NULL;
    }
    const char *fault = find_fault(message);
    if (fault == NULL) {
        return STEAL(message);
    }
    const cJSON *id = json_get(message, "method") != NULL ? json_get(message, "id") : NULL;
    *refusal = wire_error(cJSON_IsNumber(id) || is_name(id) ? id : NULL, WIRE_BAD_REQUEST, fault);
    return NULL;
}

cJSON *wire_object(const char *key, const char *value)
{
    cJSON *object = json_object();
    json_set_string(object, key, value);
    return object;
}

cJSON *wire_identity(void)
{
    cJSON *identity = wire_object("name", "chock");
    json_set_string(identity, "title", "Chock");
    json_set_string(identity, "version", CHOCK_VERSION);
    return identity;
}

cJSON *wire_notification(const char *method, cJSON *parameters)
{
    cJSON *message = wire_object("jsonrpc", "2.0");
    json_set_string(message, "method", method);
    json_set(message, "params", parameters);
    return message;
}

cJSON *wire_request(int64_t id, const char *method, cJSON *parameters)
{
    cJSON *message = wire_notification(method, parameters);
    json_set_integer(message, "id", id);
    return message;
}

cJSON *wire_result(const cJSON *id, cJSON *result)
{
    cJSON *message = wire_object("jsonrpc", "2.0");
    json_set(message, "id", json_copy(id));
    json_set(message, "result", result != NULL ? result : json_object());
    return message;
}

cJSON *wire_error(const cJSON *id, enum wire_code code, const char *text)
{
    cJSON *message = wire_object("jsonrpc", "2.0");
    json_set(message, "id", json_copy(id));
    json_set_integer(json_set(message, "error", wire_object("message", text)), "code", code);
    return message;
}

bool wire_send(cJSON *message)
{
    AUTO_BUFFER struct buffer line = {.limit = WIRE_SENT_LIMIT};
    json_write(&line, message);
    buffer_append_byte(&line, '\n');
    json_release(&message);
    if (line.overflowed) {
        output_warning("a message for the editor is longer than 32 MiB, and was dropped");
        return false;
    }
    struct error the_next_read_will_tell = {0};
    fd_write_all(STDOUT_FILENO, line.data, line.length, &the_next_read_will_tell);
    return true;
}
