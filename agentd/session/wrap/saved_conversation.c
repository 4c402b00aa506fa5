#include "agentd/session/wrap/saved_conversation.h"

#include "agentd/session/plan/bounded_copy.h"
#include "agentd/session/workspace/store.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/history/session_id.h"

#define RECORD "record.json"
#define LOCK "lock"

enum { VERSION = 1, RECORD_LIMIT = 4096 };

/* Returns the descriptor that holds the directory's lock. */
static int open_place(const char *root, const char *agent, char **directory, struct error *error)
{
    AUTO_FREE char *project = NULL;
    if (store_project_directory(root, &project, error) < 0) {
        return -1;
    }
    AUTO_FREE char *name = xasprintf("chock/conversations/%s/%s", path_base(project), agent);
    if (path_xdg(PATH_STATE, name, directory, error) < 0 ||
        directory_make(*directory, 0700, error) < 0) {
        return -1;
    }
    AUTO_FREE char *lock = path_join(*directory, LOCK);
    return file_lock(lock, true, error);
}

static int adopt(const char *directory, const char *session, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, RECORD);
    AUTO_JSON cJSON *record = json_object();
    AUTO_STRINGS struct strings names = {0};
    json_set_integer(record, "version", VERSION);
    json_set_string(record, "session", session);
    if (json_write_file(path, record, 0600, error) < 0 ||
        directory_list(directory, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < names.count; index++) {
        AUTO_FREE char *older = path_join(directory, names.items[index]);
        if (session_id_is_valid(names.items[index]) && !text_equal(names.items[index], session) &&
            tree_remove(older, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int saved_conversation_save(const char *root, const char *agent, const char *session,
                            const char *source, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_CLOSE int lock = open_place(root, agent, &directory, error);
    if (lock < 0) {
        return -1;
    }
    AUTO_FREE char *target = path_join(directory, session);
    struct copy copy = {.byte_limit = SAVED_CONVERSATION_LIMIT};
    int result =
        directory_make(target, 0700, error) < 0 ? -1 : copy_tree(&copy, source, target, error);
    if (result == 0 && copy.files > 0) {
        return adopt(directory, session, error);
    }
    struct error left_for_the_next_save = {0};
    tree_remove(target, &left_for_the_next_save);
    return result;
}

static int read_writer(const char *directory, char **session, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, RECORD);
    AUTO_JSON cJSON *record = NULL;
    if (!file_exists(path)) {
        return 0;
    }
    if (json_read_file(path, RECORD_LIMIT, &record, error) < 0 ||
        json_need_version(record, VERSION, error) < 0) {
        return error_wrap(error, "cannot restore the conversation");
    }
    const char *writer = json_string_or(record, "session", "");
    if (!session_id_is_valid(writer)) {
        return error_set(error, "%s names no session", path);
    }
    *session = xstrdup(writer);
    return 0;
}

int saved_conversation_find(const char *root, const char *agent, char **session,
                            struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_CLOSE int lock = open_place(root, agent, &directory, error);
    return lock < 0 ? -1 : read_writer(directory, session, error);
}

int saved_conversation_restore(const char *root, const char *agent, const char *target,
                               char **session, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_FREE char *writer = NULL;
    AUTO_CLOSE int lock = open_place(root, agent, &directory, error);
    if (lock < 0 || read_writer(directory, &writer, error) < 0) {
        return -1;
    }
    if (writer == NULL) {
        return error_set(error, "%s has no conversation to continue in this project", agent);
    }
    AUTO_FREE char *source = path_join(directory, writer);
    struct copy copy = {.byte_limit = SAVED_CONVERSATION_LIMIT, .into_sandbox = true};
    if (copy_tree(&copy, source, target, error) < 0) {
        return error_wrap(error, "cannot restore the conversation");
    }
    *session = STEAL(writer);
    return 0;
}
