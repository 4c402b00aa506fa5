#include "agentd/ui/acp/records.h"

#include "agentd/ui/acp/wire.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/history/session_id.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIRECTORY "chock/editor-sessions"

enum { VERSION = 1, RECORD_LIMIT = 64 << 10, MOST_LISTED = 500 };

cJSON *records_create(const char *cwd, const char *agent)
{
    cJSON *record = wire_object("cwd", cwd);
    json_set_integer(record, "version", VERSION);
    json_set_string(record, "agent", agent);
    return record;
}

int records_load(const char *id, const char *agent, cJSON **record, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_JSON cJSON *found = NULL;
    if (path_xdg(PATH_STATE, DIRECTORY, &directory, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(directory, id);
    if (session_id_is_valid(id) && file_exists(path) &&
        (json_read_file(path, RECORD_LIMIT, &found, error) < 0 ||
         json_need_version(found, VERSION, error) < 0)) {
        return -1;
    }
    if (!text_equal(json_string(found, "agent"), agent)) {
        error_set(error, "this agent has had no session \"%.100s\"", id);
        error->number = ENOENT;
        return -1;
    }
    *record = STEAL(found);
    return 0;
}

int records_save(const char *id, cJSON *record, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    char now[CLOCK_TEXT_SIZE];
    if (json_string(record, "title") == NULL) {
        return 0;
    }
    if (path_xdg(PATH_STATE, DIRECTORY, &directory, error) < 0 ||
        directory_make(directory, 0700, error) < 0) {
        return -1;
    }
    clock_format_precise(clock_now_ms(), now);
    json_set_string(record, "updated", now);
    AUTO_FREE char *path = path_join(directory, id);
    return json_write_file(path, record, 0600, error);
}

static int compare_latest_first(const void *left, const void *right)
{
    return strcmp(json_string_or(*(cJSON *const *)right, "updatedAt", ""),
                  json_string_or(*(cJSON *const *)left, "updatedAt", ""));
}

int records_list(const char *cwd, const char *agent, cJSON **sessions, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_STRINGS struct strings ids = {0};
    if (path_xdg(PATH_STATE, DIRECTORY, &directory, error) < 0 ||
        (file_exists(directory) && directory_list(directory, &ids, error) < 0)) {
        return -1;
    }
    AUTO_FREE cJSON **entries = xcalloc(ids.count + 1, sizeof(cJSON *));
    size_t count = 0;
    for (size_t index = 0; index < ids.count; index++) {
        AUTO_JSON cJSON *record = NULL;
        struct error loading_it_will_tell = {0};
        if (records_load(ids.items[index], agent, &record, &loading_it_will_tell) == 0 &&
            (cwd == NULL || text_equal(cwd, json_string(record, "cwd")))) {
            cJSON *entry = entries[count++] =
                wire_object("updatedAt", json_string(record, "updated"));
            json_set_string(entry, "sessionId", ids.items[index]);
            json_set_string(entry, "cwd", json_string(record, "cwd"));
            json_set_string(entry, "title", json_string(record, "title"));
        }
    }
    qsort(entries, count, sizeof(cJSON *), compare_latest_first);
    *sessions = json_array();
    for (size_t index = 0; index < count; index++) {
        if (index < MOST_LISTED) {
            json_push(*sessions, entries[index]);
        } else {
            json_release(&entries[index]);
        }
    }
    return 0;
}
