#include "agentd/state/queue.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <inttypes.h>

char *queue_name(struct queue queue, int64_t order, const char *label)
{
    return xasprintf("%016" PRId64 "-%s%s", order, label, queue.suffix);
}

int queue_add(const char *state, struct queue queue, const char *name, const void *bytes,
              size_t length, struct error *error)
{
    AUTO_FREE char *directory = path_join(state, queue.directory);
    AUTO_FREE char *parent = path_parent(directory);
    AUTO_FREE char *path = path_join(directory, name);
    if (!file_exists(directory) &&
        (directory_make(directory, 0700, error) < 0 || directory_sync(parent, error) < 0 ||
         directory_sync(state, error) < 0)) {
        return -1;
    }
    return file_replace(path, bytes, length, 0600, error);
}

int queue_add_signed(const char *state, struct queue queue, int64_t order, const char *envelope,
                     size_t length, struct error *error)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(envelope, length, digest);
    AUTO_FREE char *name = queue_name(queue, order, digest);
    return queue_add(state, queue, name, envelope, length, error);
}

int queue_list(const char *state, struct queue queue, struct strings *paths, struct error *error)
{
    AUTO_FREE char *directory = path_join(state, queue.directory);
    AUTO_STRINGS struct strings names = {0};
    if (file_exists(directory) && directory_list(directory, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < names.count; index++) {
        if (text_ends_with(names.items[index], queue.suffix)) {
            strings_addf(paths, "%s/%s", directory, names.items[index]);
        }
    }
    return 0;
}
