#include "common/base/strings.h"
#include "sandbox/linux/syscalls.h"
#include "tests/unit/unit.h"

#include <seccomp.h>
#include <stdlib.h>

enum { HIGHEST_NUMBER = 1024 };

static const char *const lists[] = {syscalls_ordinary, syscalls_tracing, syscalls_probed,
                                    syscalls_escapes};

static bool exists(uint32_t architecture, const char *name)
{
    return seccomp_syscall_resolve_name_arch(architecture, name) >= 0;
}

/* Which list has the name, or -1. */
static int list_of(const char *name)
{
    int found = -1;
    for (int index = 0; index < (int)ARRAY_LENGTH(lists); index++) {
        AUTO_STRINGS struct strings names = {0};
        strings_split(&names, lists[index], strlen(lists[index]), ' ');
        if (strings_contain(&names, name)) {
            assert_int_equal(found, -1);
            found = index;
        }
    }
    return found;
}

/* So whoever went through the calls of x86-64 has been through those of aarch64. */
TEST(aarch64_has_no_call_of_its_own)
{
    size_t known = 0;
    for (int number = 0; number < HIGHEST_NUMBER; number++) {
        AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_AARCH64, number);
        known += name != NULL;
        if (name != NULL && !exists(SCMP_ARCH_X86_64, name)) {
            fail_msg("only aarch64 has %s", name);
        }
    }
    assert_true(known > 300);
}

TEST(what_aarch64_lacks_has_its_successor_on_the_same_list)
{
    static const char *const successors[][2] = {
        {"access", "faccessat"},
        {"alarm", "setitimer"},
        {"arch_prctl", "prctl"},
        {"chmod", "fchmodat"},
        {"chown", "fchownat"},
        {"creat", "openat"},
        {"dup2", "dup3"},
        {"epoll_create", "epoll_create1"},
        {"epoll_wait", "epoll_pwait"},
        {"eventfd", "eventfd2"},
        {"fork", "clone"},
        {"futimesat", "utimensat"},
        {"getdents", "getdents64"},
        {"getpgrp", "getpgid"},
        {"inotify_init", "inotify_init1"},
        {"lchown", "fchownat"},
        {"link", "linkat"},
        {"lstat", "newfstatat"},
        {"mkdir", "mkdirat"},
        {"mknod", "mknodat"},
        {"open", "openat"},
        {"pause", "ppoll"},
        {"pipe", "pipe2"},
        {"poll", "ppoll"},
        {"readlink", "readlinkat"},
        {"rename", "renameat"},
        {"rmdir", "unlinkat"},
        {"select", "pselect6"},
        {"signalfd", "signalfd4"},
        {"stat", "newfstatat"},
        {"symlink", "symlinkat"},
        {"time", "clock_gettime"},
        {"unlink", "unlinkat"},
        {"utime", "utimensat"},
        {"utimes", "utimensat"},
        {"vfork", "clone"},
    };
    AUTO_STRINGS struct strings allowed = {0};
    strings_split(&allowed, syscalls_ordinary, strlen(syscalls_ordinary), ' ');
    for (size_t index = 0; index < allowed.count; index++) {
        const char *name = allowed.items[index];
        const char *needed = name;
        for (size_t pair = 0; pair < ARRAY_LENGTH(successors); pair++) {
            needed = strcmp(successors[pair][0], name) == 0 ? successors[pair][1] : needed;
        }
        if (exists(SCMP_ARCH_X86_64, name) &&
            (!exists(SCMP_ARCH_AARCH64, needed) || list_of(needed) != list_of(name))) {
            fail_msg("aarch64 is allowed nothing in place of %s", name);
        }
    }
}
