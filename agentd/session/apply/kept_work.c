#include "agentd/session/apply/kept_work.h"

#include "agentd/session/workspace/store.h"
#include "common/base/text.h"

int kept_find_session(const struct host_place *place, const char *root, const char *name,
                      struct session_record *record, struct error *error)
{
    if (!text_equal(name, "last")) {
        return host_find_session(place, root, name, record, error);
    }
    AUTO_STRINGS struct strings kept = {0};
    AUTO_SESSION_RECORDS struct session_records all = {0};
    AUTO_FREE char *project = NULL;
    if (store_project_directory(root, &project, error) < 0 ||
        store_list(project, &kept, error) < 0 || host_list_sessions(place, root, &all, error) < 0) {
        return -1;
    }
    for (size_t index = all.count; index-- > 0;) {
        if (all.items[index].status != SESSION_RUNNING &&
            strings_search(&kept, all.items[index].id)) {
            return host_find_session(place, root, all.items[index].id, record, error);
        }
    }
    return error_set(
        error, "the project at %s has no kept work. 'chock sessions' lists what has run", root);
}
