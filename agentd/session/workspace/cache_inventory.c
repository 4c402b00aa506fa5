#include "agentd/session/workspace/cache_inventory.h"

#include "agentd/session/workspace/store.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <fcntl.h>
#include <string.h>

#define INVENTORY "inventory-1"

struct listing {
    size_t read_limit;
    struct strings lines;
};

static int list_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    struct listing *listing = context;
    const struct stat *status = &entry->status;
    if (S_ISDIR(status->st_mode)) {
        return text_equal(entry->path, STORE_TREE) ? WALK_ON : WALK_ENTER;
    }
    if (text_equal(entry->path, INVENTORY)) {
        return WALK_ON;
    }
    char digest[SHA256_HEX_SIZE] = "";
    if (S_ISREG(status->st_mode) && (size_t)status->st_size <= listing->read_limit) {
        AUTO_BUFFER struct buffer contents = {0};
        AUTO_CLOSE int fd = openat(entry->directory, entry->name, O_RDONLY | O_CLOEXEC);
        if (fd_read_all(fd, listing->read_limit, &contents, error) < 0) {
            return error_wrap(error, "%s", entry->path);
        }
        sha256_hex(buffer_text(&contents), contents.length, digest);
    }
    /* Git sets a pack's time whenever it is asked to write an object that the pack holds. */
    struct timespec time =
        text_starts_with(entry->name, "pack-") ? (struct timespec){0} : status->st_mtim;
    strings_addf(&listing->lines, "%s %jd %jd.%ld %s", entry->path, (intmax_t)status->st_size,
                 (intmax_t)time.tv_sec, time.tv_nsec, digest);
    return WALK_ON;
}

static int take(const char *directory, size_t read_limit, char digest[SHA256_HEX_SIZE],
                struct error *error)
{
    struct listing listing = {.read_limit = read_limit};
    int result = walk_tree(directory, list_entry, &listing, error);
    strings_sort(&listing.lines);
    AUTO_FREE char *text = strings_join(&listing.lines, "\n");
    sha256_hex(text, strlen(text), digest);
    strings_finish(&listing.lines);
    return result;
}

int cache_inventory_write(const char *directory, size_t read_limit, struct error *error)
{
    char digest[SHA256_HEX_SIZE];
    if (take(directory, read_limit, digest, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(directory, INVENTORY);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    return fd_write_all(fd, digest, strlen(digest), error) < 0 ? error_wrap(error, "%s", path) : 0;
}

bool cache_inventory_matches(const char *directory, size_t read_limit)
{
    char digest[SHA256_HEX_SIZE];
    struct error mismatch = {0};
    AUTO_FREE char *path = path_join(directory, INVENTORY);
    AUTO_BUFFER struct buffer written = {0};
    return file_read(path, SHA256_HEX_SIZE, &written, &mismatch) == 0 &&
           take(directory, read_limit, digest, &mismatch) == 0 && text_equal(written.data, digest);
}
