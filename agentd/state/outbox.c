#include "agentd/state/outbox.h"

#include "agentd/state/queue.h"
#include "common/base/path.h"
#include "common/evidence/dsse.h"
#include "common/evidence/seal.h"
#include "common/history/session_id.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SERVER "server"
#define UNDECIDED "undecided"
#define PROBLEM "%s/outbox/%s/problem"
#define QUEUE_OF_LOGS(directory) ((struct queue){directory, ".json"})

enum {
    ENTRY_VERSION = 1,
    FILE_LIMIT = 16 << 10,
    SINK_NAME_DIGITS = 16,
};

void destinations_of(const struct policy_settings *settings, struct destinations *destinations)
{
    if (settings != NULL && settings->ship == POLICY_SHIP_LOGS) {
        *ARRAY_PUSH(destinations->items, destinations->count) =
            (struct destination){.name = SERVER};
    }
    for (size_t index = 0; settings != NULL && index < settings->sink_count; index++) {
        const struct policy_sink *sink = &settings->sinks[index];
        struct destination *added = ARRAY_PUSH(destinations->items, destinations->count);
        AUTO_BUFFER struct buffer identity = {0};
        buffer_printf(&identity, "%s:%s", policy_sink_names[sink->kind], sink->path);
        sha256_hex(identity.data, identity.length, added->name);
        added->name[SINK_NAME_DIGITS] = '\0';
        added->sink = (struct policy_sink){sink->kind, xstrdup(sink->path)};
    }
}

void destinations_finish(struct destinations *destinations)
{
    for (size_t index = 0; index < destinations->count; index++) {
        free(destinations->items[index].sink.path);
    }
    free(destinations->items);
    *destinations = (struct destinations){0};
}

static int add_to(const char *state, const char *name, const char *file, const cJSON *content,
                  struct error *error)
{
    AUTO_FREE char *directory = path_join("outbox", name);
    AUTO_FREE char *text = json_print(content);
    return queue_add(state, QUEUE_OF_LOGS(directory), file, text, strlen(text), error);
}

static int add_to_all(const char *state, const struct policy_settings *settings, const char *file,
                      const cJSON *content, struct error *error)
{
    AUTO_DESTINATIONS struct destinations destinations = {0};
    destinations_of(settings, &destinations);
    for (size_t index = 0; index < destinations.count; index++) {
        if (add_to(state, destinations.items[index].name, file, content, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int outbox_add(const char *state, const struct policy_settings *settings, const char *envelope,
               size_t length, struct error *error)
{
    if (settings != NULL && settings->ship != POLICY_SHIP_LOGS && settings->sink_count == 0) {
        return 0;
    }
    AUTO_DSSE struct dsse signed_by = {0};
    AUTO_SEAL struct seal seal = {0};
    if (dsse_parse(envelope, length, &signed_by, error) < 0 ||
        seal_peek(envelope, length, &seal, error) < 0) {
        return -1;
    }
    /* An old seal that a card has now signed. Its log may date from when none had to leave. */
    if (signed_by.signature_count > 1) {
        return 0;
    }
    AUTO_JSON cJSON *content = json_object();
    json_set_integer(content, "version", ENTRY_VERSION);
    json_set_string(content, "session", seal.session);
    json_set_string(content, "seal", seal.digest);
    AUTO_FREE char *file = queue_name(QUEUE_OF_LOGS(NULL), seal.sequence, seal.session);
    return settings != NULL ? add_to_all(state, settings, file, content, error)
                            : add_to(state, UNDECIDED, file, content, error);
}

int outbox_decide(const char *state, const struct policy_settings *settings, struct error *error)
{
    AUTO_STRINGS struct strings entries = {0};
    if (outbox_list(state, UNDECIDED, &entries, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < entries.count; index++) {
        const char *entry = entries.items[index];
        AUTO_JSON cJSON *content = NULL;
        if (outbox_read(entry, &content, error) < 0 ||
            add_to_all(state, settings, path_base(entry), content, error) < 0) {
            return -1;
        }
        if (unlink(entry) < 0) {
            return error_errno(error, "cannot remove %s", entry);
        }
    }
    return 0;
}

int outbox_list(const char *state, const char *name, struct strings *entries, struct error *error)
{
    AUTO_FREE char *directory = path_join("outbox", name);
    return queue_list(state, QUEUE_OF_LOGS(directory), entries, error);
}

int outbox_read(const char *entry, cJSON **content, struct error *error)
{
    AUTO_JSON cJSON *stored = NULL;
    if (json_read_file(entry, FILE_LIMIT, &stored, error) < 0 ||
        json_need_version(stored, ENTRY_VERSION, error) < 0) {
        return -1;
    }
    if (!session_id_is_valid(json_string_or(stored, "session", "")) ||
        json_string(stored, "seal") == NULL) {
        return error_set(error, "%s names no sealed session", entry);
    }
    *content = STEAL(stored);
    return 0;
}

/* It only informs, and the host's own output says the same, so a failure to write is let pass. */
void outbox_set_problem(const char *state, const char *name, const char *problem)
{
    AUTO_FREE char *path = xasprintf(PROBLEM, state, name);
    if (problem == NULL) {
        unlink(path);
        return;
    }
    AUTO_JSON cJSON *content = json_object();
    json_set_integer(content, "version", ENTRY_VERSION);
    json_set_string(content, "problem", problem);
    json_write_file(path, content, 0600, &(struct error){0});
}

char *outbox_problem(const char *state, const char *name)
{
    AUTO_FREE char *path = xasprintf(PROBLEM, state, name);
    AUTO_JSON cJSON *content = NULL;
    json_read_file(path, FILE_LIMIT, &content, &(struct error){0});
    const char *problem = json_string(content, "problem");
    return problem != NULL ? xstrdup(problem) : NULL;
}
