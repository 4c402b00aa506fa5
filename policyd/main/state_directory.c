#include "policyd/main/state_directory.h"

#include "common/base/file.h"
#include "common/base/path.h"

#include <errno.h>

int state_directory_lock(const char *directory, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, "lock");
    if (directory_make(directory, 0700, error) < 0) {
        return -1;
    }
    int lock = file_lock(path, false, error);
    if (lock < 0 && error->number == EWOULDBLOCK) {
        return error_set(error, "another chock-policyd is already using %s", directory);
    }
    return lock;
}

int state_directory_database_url(const char *directory, const char *given, char **url,
                                 struct error *error)
{
    AUTO_FREE char *moved = path_join(directory, STATE_MOVED);
    if (given == NULL && file_exists(moved)) {
        return error_set(error,
                         "this fleet has moved to another database, so give --db. To go back "
                         "to how it was before the move, remove %s",
                         moved);
    }
    *url = given != NULL ? xstrdup(given) : xasprintf("sqlite:%s/" STATE_DATABASE, directory);
    return 0;
}
