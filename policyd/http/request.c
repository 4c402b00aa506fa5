#include "policyd/http/request.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "policyd/http/diagnostics.h"
#include "policyd/store/audit_trail.h"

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
    bool revoked = request->status == 403 && error->kind == ERROR_REVOKED;
    if (request->status == 0) {
        bool passing = error->kind == ERROR_DATABASE_UNAVAILABLE;
        diagnostic(LEVEL_ERROR, "failure", NULL, "%s %.200s: %s", request->method, request->target,
                   message);
        request->status = passing ? 503 : 500;
        message = passing ? "the database is unavailable: try again shortly"
                          : "the server failed, and its log says why";
    }
    request->text_type = NULL;
    json_set_string(request_answer(request), "error", message);
    if (revoked) {
        json_set_bool(request->answer, "revoked", true);
    }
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

int request_page(struct request *request, int64_t most, struct list_page *page, struct error *error)
{
    *page = (struct list_page){.limit = most};
    return request_number(request, "after", 0, INT64_MAX, &page->after, error) < 0
               ? -1
               : request_number(request, "limit", 1, most, &page->limit, error);
}

int request_audit(struct request *request, const char *act, const char *subject, const char *detail,
                  struct error *error)
{
    return request_audit_as(request, json_string(request->caller, "name"), act, subject, detail,
                            error);
}

int request_audit_as(struct request *request, const char *actor, const char *act,
                     const char *subject, const char *detail, struct error *error)
{
    if (request->acts == NULL) {
        request->acts = json_array();
    }
    cJSON *entry = json_push(request->acts, json_object());
    json_set_string(entry, "actor", actor);
    json_set_string(entry, "act", act);
    json_set_string(entry, "subject", subject);
    json_set_string(entry, "detail", detail);
    return store_audit(request->server->database, actor, act, subject, detail, error);
}

int request_transact(struct request *request, int (*work)(struct request *, struct error *),
                     struct error *error)
{
    struct database *database = request->server->database;
    if (database_begin(database, error) < 0) {
        return -1;
    }
    return database_end(database, work(request, error), error);
}

void request_report(const struct request *request)
{
    bool succeeded = request->status < 400;
    const cJSON *acts = succeeded ? request->acts : NULL;
    JSON_FOR (act, acts) {
        diagnostic(LEVEL_INFO, "audit", act, "%s: %s %s", json_string_or(act, "actor", ""),
                   json_string_or(act, "act", ""), json_string_or(act, "subject", ""));
    }
    const char *token = json_string(request->caller, "name");
    if ((succeeded && token == NULL) || request->text_type != NULL || request->status == 429) {
        return;
    }
    AUTO_FREE char *path = xasprintf("%.*s", (int)strcspn(request->target, "?"), request->target);
    AUTO_JSON cJSON *fields = json_object();
    json_set_string(fields, "method", request->method);
    json_set_string(fields, "route", request->route != NULL ? request->route->path : NULL);
    json_set_integer(fields, "status", request->status);
    json_set_integer(fields, "duration_ms", clock_monotonic_ms() - request->started_ms);
    json_set_string(fields, "peer", request->peer);
    json_set_string(fields, "token", token);
    json_set_string(fields, "device", json_string(request->caller, "id"));
    json_set_string(fields, "error", json_string(request->answer, "error"));
    diagnostic(succeeded ? LEVEL_INFO : LEVEL_WARNING, "request", fields, "%.16s %.200s: %u %s",
               request->method, path, request->status, json_string_or(fields, "error", "ok"));
}

void request_finish(struct request *request)
{
    free(STEAL(request->target));
    free(STEAL(request->set_cookie));
    buffer_finish(&request->content);
    buffer_finish(&request->text);
    json_release(&request->acts);
    json_release(&request->query);
    json_release(&request->body);
    json_release(&request->caller);
    json_release(&request->answer);
}
