#include "policyd/server/request.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "policyd/store/audit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int request_refuse(struct request *request, unsigned status)
{
    request->status = status;
    return -1;
}

cJSON *request_answer(struct request *request)
{
    json_release(&request->answer);
    request->answer = json_object();
    return request->answer;
}

void request_answer_error(struct request *request, const struct error *error)
{
    const char *message = error->message;
    if (request->status == 0) {
        output_error("%s %s: %s", request->method, request->target, message);
        request->status = 500;
        message = "the server failed, and its log says why";
    }
    json_set_string(request_answer(request), "error", message);
}

static int add_parameter(struct request *request, char *pair, const char *const *known,
                         struct error *error)
{
    char *equals = strchrnul(pair, '=');
    AUTO_FREE char *value = *equals != '\0' ? percent_decode(equals + 1) : NULL;
    *equals = '\0';
    while (known != NULL && *known != NULL && !text_equal(*known, pair)) {
        known++;
    }
    if (known == NULL || *known == NULL) {
        return request_fail(request, 400, error, "this route has no parameter '%.100s'", pair);
    }
    if (value == NULL || !text_is_utf8(value, strlen(value)) ||
        json_get(request->query, pair) != NULL) {
        return request_fail(request, 400, error,
                            "the parameter '%s' needs one value, in percent-encoded UTF-8", pair);
    }
    json_set_string(request->query, pair, value);
    return 0;
}

int request_parse_query(struct request *request, const char *const *known, struct error *error)
{
    const char *mark = strchr(request->target, '?');
    AUTO_STRINGS struct strings pairs = {0};
    if (mark != NULL) {
        strings_split(&pairs, mark + 1, strlen(mark + 1), '&');
    }
    request->query = json_object();
    for (size_t index = 0; index < pairs.count; index++) {
        if (add_parameter(request, pairs.items[index], known, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int request_number(struct request *request, const char *name, int64_t minimum, int64_t maximum,
                   int64_t *value, struct error *error)
{
    const char *text = json_string(request->query, name);
    uint64_t number = 0;
    if (text == NULL) {
        return 0;
    }
    if (!text_parse_unsigned(text, (uint64_t)maximum, &number) || (int64_t)number < minimum) {
        return request_fail(request, 400, error,
                            "the parameter '%s' must be a number from %" PRId64 " to %" PRId64,
                            name, minimum, maximum);
    }
    *value = (int64_t)number;
    return 0;
}

int request_audit(struct request *request, const char *act, const char *subject, const char *detail,
                  struct error *error)
{
    return store_audit(request->server->database, json_string(request->caller, "name"), act,
                       subject, detail, error);
}

void request_finish(struct request *request)
{
    free(STEAL(request->target));
    buffer_finish(&request->content);
    json_release(&request->query);
    json_release(&request->body);
    json_release(&request->caller);
    json_release(&request->answer);
}
