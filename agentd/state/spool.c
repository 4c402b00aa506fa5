#include "agentd/state/spool.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/evidence/seal.h"

#include <inttypes.h>

struct queue {
    const char *directory;
    const char *suffix;
};

static const struct queue seals = {"spool", ".seal"};
static const struct queue heads = {"heads", ".head"};

static int add(const char *directory, const struct queue *queue, int64_t order,
               const char *envelope, size_t length, struct error *error)
{
    AUTO_FREE char *spool = path_join(directory, queue->directory);
    if (!file_exists(spool) &&
        (directory_make(spool, 0700, error) < 0 || directory_sync(directory, error) < 0)) {
        return -1;
    }
    /* Named by its bytes: a seal that gains a signature must not be taken for one already sent. */
    char name[SHA256_HEX_SIZE];
    sha256_hex(envelope, length, name);
    AUTO_FREE char *path = xasprintf("%s/%016" PRId64 "-%s%s", spool, order, name, queue->suffix);
    return file_replace(path, envelope, length, 0600, error);
}

static int list(const char *directory, const struct queue *queue, struct strings *paths,
                struct error *error)
{
    AUTO_FREE char *spool = path_join(directory, queue->directory);
    AUTO_STRINGS struct strings names = {0};
    if (file_exists(spool) && directory_list(spool, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < names.count; index++) {
        if (text_ends_with(names.items[index], queue->suffix)) {
            strings_addf(paths, "%s/%s", spool, names.items[index]);
        }
    }
    return 0;
}

int spool_add(const char *directory, const char *envelope, size_t length, struct error *error)
{
    AUTO_SEAL struct seal seal = {0};
    if (seal_peek(envelope, length, &seal, error) < 0) {
        return -1;
    }
    return add(directory, &seals, seal.sequence, envelope, length, error);
}

int spool_list(const char *directory, struct strings *paths, struct error *error)
{
    return list(directory, &seals, paths, error);
}

int spool_add_head(const char *directory, const char *envelope, size_t length, struct error *error)
{
    return add(directory, &heads, clock_now_ms(), envelope, length, error);
}

int spool_list_heads(const char *directory, struct strings *paths, struct error *error)
{
    return list(directory, &heads, paths, error);
}
