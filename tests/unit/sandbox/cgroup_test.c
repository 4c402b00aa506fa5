/* Plain files stand in for the kernel's, so this shows what is asked for and not that it holds. */
#include "common/base/file.h"
#include "common/base/path.h"
#include "sandbox/linux/cgroup.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

static const struct plan_limits limits = {.memory_bytes = 800};

static void put(const char *directory, const char *name, const char *text)
{
    struct error error = {0};
    AUTO_FREE char *path = path_join(directory, name);
    assert_ok(file_replace(path, text, strlen(text), 0644, &error));
}

/* Replaces the C library's: a new group comes with its files. */
int mkdir(const char *path, mode_t mode)
{
    assert_int_equal(mkdirat(AT_FDCWD, path, mode), 0);
    put(path, "memory.max", "");
    put(path, "cgroup.procs", "");
    return 0;
}

/* The new group's memory.max, or NULL if no group is made, when our own has this setting. */
static char *bound_beside(const char *name, const char *setting)
{
    struct error error = {0};
    char parent[] = "/tmp/cgroup-test-XXXXXX";
    assert_non_null(mkdtemp(parent));
    put(parent, "cgroup.subtree_control", "cpu memory pids\n");
    AUTO_FREE char *own = path_join(parent, "terminal.scope");
    mkdir(own, 0755);
    put(own, "memory.max", "max\n");
    put(own, name, setting);
    AUTO_FREE char *group = cgroup_create(own, &limits, 7);
    AUTO_BUFFER struct buffer bound = {0};
    if (group != NULL) {
        AUTO_FREE char *path = path_join(parent, "chock-7/memory.max");
        assert_ok(file_read(path, 64, &bound, &error));
    }
    assert_ok(tree_remove(parent, &error));
    return group != NULL ? buffer_steal(&bound) : NULL;
}

TEST(the_kernels_bound_lies_above_the_sampled_limit)
{
    AUTO_FREE char *bound = bound_beside("cpu.max", "max 100000\n");
    assert_non_null(bound);
    assert_string_equal(bound, "900");
}

TEST(a_group_that_has_limits_is_not_left)
{
    assert_null(bound_beside("memory.max", "4096\n"));
    assert_null(bound_beside("memory.high", "4096\n"));
    assert_null(bound_beside("cpu.max", "50000 100000\n"));
}
