#include "agentd/state/refusals.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/evidence/log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct reading {
    struct refusals *refusals;
    int64_t since_ms;
};

static bool same(const char *left, const char *right)
{
    return left == right || text_equal(left, right);
}

static char *copy(const char *text)
{
    return text != NULL ? xstrdup(text) : NULL;
}

/* `event` gives the rest of the key, and may be NULL. */
static void count(struct refusals *refusals, enum denial_cause cause, const char *name,
                  const cJSON *event, int64_t times)
{
    const char *tool = json_string(event, "tool");
    const char *model = json_string(event, "model");
    const char *kind = json_string(event, "agent_kind");
    bool is_question = text_equal(json_string(event, "decision"), "ask");
    for (size_t index = 0; index < refusals->count; index++) {
        struct denial *known = &refusals->items[index];
        if (known->cause == cause && same(known->name, name) && same(known->tool, tool) &&
            same(known->model, model) && same(known->agent_kind, kind)) {
            known->count += times;
            known->is_question = is_question;
            return;
        }
    }
    if (refusals->count == REFUSALS_LIMIT) {
        refusals->omitted += times;
        return;
    }
    *ARRAY_PUSH(refusals->items, refusals->count) = (struct denial){
        cause,      xstrdup(name),
        copy(tool), copy(model),
        copy(kind), copy(json_string(event, cause == DENIED_HIDDEN ? "by" : "refusal")),
        times,      is_question};
}

static int visit(void *context, const cJSON *event, struct error *error)
{
    (void)error;
    const struct reading *reading = context;
    const char *type = json_string(event, "type");
    const char *action = json_string_or(event, "action", "");
    int64_t time_ms = 0;
    if (reading->since_ms > 0 && clock_parse(json_string_or(event, "ts", ""), &time_ms) &&
        time_ms < reading->since_ms) {
        return 0;
    }
    /* An allowed action is refused only when its session is interrupted. */
    if (text_equal(type, EVENT_DECISION) && !json_is_true(event, "permitted") &&
        !text_equal(json_string(event, "decision"), "allow")) {
        count(reading->refusals, DENIED_BY_POLICY, action, event, 1);
    } else if (text_equal(type, EVENT_CONNECTION) && json_string(event, "refusal") != NULL) {
        count(reading->refusals, DENIED_BY_RELAY, action, event, 1);
    } else if (text_equal(type, EVENT_CALL_END) &&
               text_equal(json_string(event, "ended_by"), "seccomp")) {
        count(reading->refusals, DENIED_SYSTEM_CALL, json_string_or(event, "detail", "unknown"),
              NULL, 1);
    } else if (text_equal(type, EVENT_FILES_TRACED) && cJSON_IsObject(json_get(event, "paths"))) {
        const cJSON *paths = json_get(event, "paths");
        const cJSON *path = NULL;
        JSON_EACH (path, paths) {
            count(reading->refusals, DENIED_PATH, path->string, NULL,
                  json_integer(paths, path->string, 1));
        }
    } else if (text_equal(type, EVENT_WORKSPACE) && reading->refusals->with_hidden) {
        JSON_FOR (file, json_get(event, "hidden")) {
            count(reading->refusals, DENIED_HIDDEN, json_string_or(file, "path", ""), file, 1);
        }
    }
    return 0;
}

int refusals_add_log(struct refusals *refusals, const char *path, int64_t since_ms,
                     struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    struct log_scan scan = {.visit = visit, .context = &(struct reading){refusals, since_ms}};
    if (log_scan(fd, &scan, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    return 0;
}

const char *denial_channel(const struct denial *denial)
{
    static const char *const channels[][2] = {
        {"exec.", "program"},
        {"git.", "program"},
        {"net.", "network"},
        {"call.", "file"},
        {"workspace.", "file"},
        {"sandbox.read_paths", "file"},
        {"mcp.", "mcp"},
        {"sandbox.jit", "system call"},
        {"sandbox.ptrace", "system call"},
    };
    if (denial->cause != DENIED_BY_POLICY && denial->cause != DENIED_BY_RELAY) {
        return denial->cause == DENIED_SYSTEM_CALL ? "system call" : "file";
    }
    for (size_t index = 0; index < ARRAY_LENGTH(channels); index++) {
        if (text_starts_with(denial->name, channels[index][0])) {
            return channels[index][1];
        }
    }
    return "other";
}

static int by_count(const void *left_item, const void *right_item)
{
    const struct denial *left = left_item;
    const struct denial *right = right_item;
    if (left->count != right->count) {
        return left->count > right->count ? -1 : 1;
    }
    return strcmp(left->name, right->name);
}

static int by_channel(const void *left, const void *right)
{
    int order = strcmp(denial_channel(left), denial_channel(right));
    return order != 0 ? order : by_count(left, right);
}

static void sort(struct refusals *refusals, int (*order)(const void *left, const void *right))
{
    if (refusals->count > 1) {
        qsort(refusals->items, refusals->count, sizeof(*refusals->items), order);
    }
}

void refusals_sort(struct refusals *refusals)
{
    sort(refusals, by_channel);
}

char *refusals_summary(struct refusals *refusals)
{
    enum { MOST_NAMED = 4 };
    AUTO_STRINGS struct strings parts = {0};
    sort(refusals, by_count);
    for (size_t index = 0; index < refusals->count && index < MOST_NAMED; index++) {
        const struct denial *denial = &refusals->items[index];
        strings_addf(&parts, "%s (%lld)", denial->name, (long long)denial->count);
    }
    if (refusals->count > MOST_NAMED) {
        strings_addf(&parts, "and %zu more", refusals->count - MOST_NAMED);
    }
    return strings_join(&parts, ", ");
}

void refusals_finish(struct refusals *refusals)
{
    for (size_t index = 0; index < refusals->count; index++) {
        struct denial *denial = &refusals->items[index];
        free(denial->name);
        free(denial->tool);
        free(denial->model);
        free(denial->agent_kind);
        free(denial->detail);
    }
    free(refusals->items);
    *refusals = (struct refusals){0};
}
