#include "agentd/session/workspace/stamp.h"

#include <string.h>

enum { FINE_TICK_MS = 20, COARSE_TICK_MS = 2000 };

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_mode, status->st_ino, (uint64_t)status->st_size,
                          nanoseconds(status->st_mtim), nanoseconds(status->st_ctim)};
}

bool stamp_equal(struct stamp left, struct stamp right)
{
    return memcmp(&left, &right, sizeof(left)) == 0;
}

int stamp_compare_files(const void *left, const void *right)
{
    const struct stat *one = left;
    const struct stat *other = right;
    if (one->st_dev != other->st_dev) {
        return one->st_dev < other->st_dev ? -1 : 1;
    }
    return (one->st_ino > other->st_ino) - (one->st_ino < other->st_ino);
}

bool stamp_is_settled(const struct stat *status, struct timespec now)
{
    struct timespec changed = status->st_ctim;
    int64_t age_ms =
        (int64_t)(now.tv_sec - changed.tv_sec) * 1000 + (now.tv_nsec - changed.tv_nsec) / 1000000;
    return age_ms > (changed.tv_nsec == 0 ? COARSE_TICK_MS : FINE_TICK_MS);
}
