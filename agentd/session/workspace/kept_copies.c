#include "agentd/session/workspace/kept_copies.h"

#include "agentd/session/workspace/record.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Leaves the record empty if it cannot be read. */
static void read_named(const char *project, const char *name, struct record *record)
{
    AUTO_FREE char *path = xasprintf("%s/" STORE_NAMED "/%s/" STORE_RECORD, project, name);
    if (record_read(path, record, &(struct error){0}) < 0) {
        record_finish(record);
    }
}

bool kept_copies_hold_work(const struct store *store)
{
    return (store_has(store, STORE_RECORD) || store_has(store, STORE_EXCHANGE)) &&
           !store_has(store, STORE_SETTLED);
}

static void add(struct kept_copies *copies, char *directory, const char *session, const char *name,
                int64_t used_ms)
{
    const struct store store = {.directory = directory};
    *ARRAY_PUSH(copies->items, copies->count) = (struct kept_copy){
        .session = xstrdup(session != NULL ? session : ""),
        .name = name != NULL ? xstrdup(name) : NULL,
        .directory = directory,
        .used_ms = used_ms,
        .unapplied = kept_copies_hold_work(&store),
    };
}

int kept_copies_list(const char *project, struct kept_copies *copies, struct error *error)
{
    AUTO_STRINGS struct strings sessions = {0};
    AUTO_STRINGS struct strings names = {0};
    if (store_list(project, &sessions, error) < 0 || store_list_named(project, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < sessions.count; index++) {
        const char *session = sessions.items[index];
        add(copies, xasprintf("%s/" STORE_WORK "/%s", project, session), session, NULL, 0);
    }
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        AUTO_RECORD struct record record = {0};
        read_named(project, name, &record);
        add(copies, xasprintf("%s/" STORE_NAMED "/%s", project, name), record.session, name,
            record.created_ms);
    }
    return 0;
}

const struct kept_copy *kept_copies_find(const struct kept_copies *copies, const char *session)
{
    for (size_t index = 0; index < copies->count; index++) {
        if (text_equal(copies->items[index].session, session)) {
            return &copies->items[index];
        }
    }
    return NULL;
}

char *kept_copies_find_name(const char *project, const char *session)
{
    AUTO_STRINGS struct strings names = {0};
    store_list_named(project, &names, &(struct error){0});
    for (size_t index = 0; index < names.count; index++) {
        AUTO_RECORD struct record record = {0};
        read_named(project, names.items[index], &record);
        if (text_equal(record.session, session) || strings_contain(&record.sessions, session)) {
            return xstrdup(names.items[index]);
        }
    }
    return NULL;
}

char *kept_copies_find_root(const char *project)
{
    AUTO_STRINGS struct strings paths = {0};
    path_glob(project, STORE_SPARE "/" STORE_SPARE_RECORD, &paths);
    path_glob(project, STORE_WORK "/*/" STORE_RECORD, &paths);
    path_glob(project, STORE_NAMED "/*/" STORE_RECORD, &paths);
    for (size_t index = 0; index < paths.count; index++) {
        AUTO_RECORD struct record record = {0};
        if (record_read(paths.items[index], &record, &(struct error){0}) == 0) {
            return STEAL(record.root);
        }
    }
    return NULL;
}

bool kept_copies_root_is_gone(const char *root)
{
    return root != NULL && access(root, F_OK) < 0 && errno == ENOENT;
}

void kept_copies_finish(struct kept_copies *copies)
{
    for (size_t index = 0; index < copies->count; index++) {
        free(copies->items[index].session);
        free(copies->items[index].name);
        free(copies->items[index].directory);
    }
    free(copies->items);
    *copies = (struct kept_copies){0};
}
