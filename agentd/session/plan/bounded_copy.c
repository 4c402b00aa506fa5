#include "agentd/session/plan/bounded_copy.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool copy_leaves_out(const char *name)
{
    static const char *const patterns[] = {
        ".*",        "*.env", "*.pem",       "*.key",   "*.p12",     "id_*",         "*credential*",
        "auth.json", "token", "token*.json", "secrets", "secrets.*", "node_modules",
    };
    for (size_t index = 0; index < ARRAY_LENGTH(patterns); index++) {
        if (fnmatch(patterns[index], name, FNM_CASEFOLD) == 0) {
            return true;
        }
    }
    return false;
}

bool copy_may_take(const struct visible_paths *visible, const char *path)
{
    /* What lies in the project may be denied to the agent, or be a link of the project's choosing.
     */
    AUTO_FREE char *real = realpath(path, NULL);
    return real != NULL && !copy_leaves_out(path_base(path)) && !copy_leaves_out(path_base(real)) &&
           visible_paths_objection(visible, real) == NULL && !path_is_within(real, visible->root) &&
           access(real, R_OK) == 0;
}

static int hand_over(const struct copy *copy, const char *path, struct error *error)
{
    struct sandbox_identity owner = sandbox_identity();
    if (copy->into_sandbox && lchown(path, owner.uid, owner.gid) < 0) {
        return error_errno(error, "cannot hand over %s", path);
    }
    return 0;
}

static int copy_file(struct copy *copy, const char *source, const struct stat *status,
                     const char *target, struct error *error)
{
    AUTO_BUFFER struct buffer content = {0};
    size_t room = copy->byte_limit - copy->bytes;
    if ((uint64_t)status->st_size > room) {
        return error_set(error, "it is larger than %zu MiB", copy->byte_limit >> 20);
    }
    if (file_read(source, room, &content, error) < 0) {
        return -1;
    }
    copy->bytes += content.length;
    if (copy->key != NULL &&
        memmem(buffer_text(&content), content.length, copy->key, strlen(copy->key)) != NULL) {
        return 0;
    }
    bool runs = copy->visible != NULL && (status->st_mode & S_IXUSR) != 0;
    AUTO_CLOSE int fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, runs ? 0700 : 0600);
    if (fd < 0) {
        return error_errno(error, "cannot make %s", target);
    }
    if (fd_write_all(fd, content.data, content.length, error) < 0) {
        return -1;
    }
    /* Agents find their latest conversation by its time. */
    futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim});
    copy->files++;
    return hand_over(copy, target, error);
}

struct copying {
    struct copy *copy;
    const char *source;
    const char *target;
};

static int copy_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    const struct copying *copying = context;
    struct copy *copy = copying->copy;
    AUTO_FREE char *source = path_join(copying->source, entry->path);
    AUTO_FREE char *target = path_join(copying->target, entry->path);
    struct stat status = entry->status;
    if (++copy->entries > COPY_MOST_ENTRIES) {
        return error_set(error, "it has more than %d files", COPY_MOST_ENTRIES);
    }
    if (copy->visible != NULL &&
        (!copy_may_take(copy->visible, source) || stat(source, &status) < 0)) {
        return WALK_ON;
    }
    if (!S_ISDIR(status.st_mode)) {
        return S_ISREG(status.st_mode) ? copy_file(copy, source, &status, target, error) : WALK_ON;
    }
    if (entry->depth >= COPY_DEEPEST) {
        return error_set(error, "it is more than %d directories deep", COPY_DEEPEST);
    }
    if (mkdir(target, 0700) < 0) {
        return error_errno(error, "cannot make %s", target);
    }
    return hand_over(copy, target, error) < 0 ? -1 : WALK_FOLLOW;
}

int copy_tree(struct copy *copy, const char *source, const char *target, struct error *error)
{
    AUTO_FREE char *top = path_join(source, "."); /* It may itself be a link. */
    return walk_tree(top, copy_entry, &(struct copying){copy, source, target}, error);
}
