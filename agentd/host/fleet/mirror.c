#include "agentd/host/fleet/mirror.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/tuf/metadata.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static int add_file(const char *directory, const char *path, size_t *room, cJSON *files,
                    struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return error_set(error, "%s must be a regular file", path);
    }
    if (file_read(path, *room, &text, error) < 0) {
        return error->number != EFBIG
                   ? -1
                   : error_set(error, "%s holds more than %d MiB. Mirror into an empty directory",
                               directory, TUF_FILES_LIMIT >> 20);
    }
    *room -= text.length;
    json_set_string(files, path_below(path, directory), buffer_text(&text));
    return 0;
}

int mirror_read(const char *directory, cJSON **files, struct error *error)
{
    AUTO_FREE char *real = realpath(directory, NULL);
    if (real == NULL) {
        return error_errno(error, "cannot open %s", directory);
    }
    AUTO_STRINGS struct strings paths = {0};
    path_glob(real, "metadata/*.json", &paths);
    if (paths.count == 0) {
        return error_set(error, "%s has no metadata. Write it with 'chockctl mirror'", directory);
    }
    path_glob(real, "targets/*.zon", &paths);
    path_glob(real, "targets/groups/*.zon", &paths);
    AUTO_JSON cJSON *found = json_object();
    size_t room = TUF_FILES_LIMIT;
    for (size_t index = 0; index < paths.count; index++) {
        if (add_file(real, paths.items[index], &room, found, error) < 0) {
            return -1;
        }
    }
    *files = STEAL(found);
    return 0;
}
