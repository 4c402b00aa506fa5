#include "sandbox/linux/landlock.h"

#include "common/base/file.h"
#include "common/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's interface, spelt out because distributions' headers lag years behind it. */
enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_DIRECTORY = 1 << 3,
    MAKE_CHARACTER_DEVICE = 1 << 6,
    MAKE_BLOCK_DEVICE = 1 << 11,
    RIGHTS_OF_ABI_2 = (1 << 14) - 1,
    TRUNCATE = 1 << 14,     /* ABI 3 */
    DEVICE_IOCTL = 1 << 15, /* ABI 5 */
    REACH_SOCKET = 1 << 16, /* ABI 9; a socket that the call made itself never needs it. */

    SCOPE_ABSTRACT_SOCKETS = 1 << 0, /* ABI 6 */
    SCOPE_SIGNALS = 1 << 1,

    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
};

struct ruleset_attributes {
    uint64_t files;
    uint64_t network; /* Left to the empty network namespace. */
    uint64_t scopes;
};

struct path_rule {
    uint64_t rights;
    int32_t fd;
} __attribute__((packed));

enum {
    FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | DEVICE_IOCTL,
    DEVICE_RIGHTS = WRITE_FILE | TRUNCATE | DEVICE_IOCTL,
    CHANGE_RIGHTS = (RIGHTS_OF_ABI_2 | TRUNCATE) & ~(MAKE_CHARACTER_DEVICE | MAKE_BLOCK_DEVICE),
};

static int check_abi(const struct sandbox_plan *plan, struct error *error)
{
    int needed = plan->min_landlock_abi > PLAN_MIN_LANDLOCK_ABI ? plan->min_landlock_abi
                                                                : PLAN_MIN_LANDLOCK_ABI;
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
    if (abi < 0) {
        return error_errno(error, "the kernel offers no Landlock");
    }
    if (abi < needed) {
        return error_set(error, "this kernel has Landlock ABI %d, and %s %d, from a newer kernel",
                         abi, needed > PLAN_MIN_LANDLOCK_ABI ? "the policy needs" : "chock needs",
                         needed);
    }
    return abi;
}

static int grant(const struct landlock *ruleset, const char *path, uint64_t rights,
                 struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &status) < 0) {
        /* A later entry has covered it: grant nothing. */
        return errno == ENOENT || errno == EACCES || errno == ENOTDIR
                   ? 0
                   : error_errno(error, "cannot open %s", path);
    }
    struct path_rule rule = {.rights = rights & ruleset->handled, .fd = fd};
    if (!S_ISDIR(status.st_mode)) {
        rule.rights &= FILE_RIGHTS;
    }
    if (syscall(SYS_landlock_add_rule, ruleset->fd, RULE_PATH_BENEATH, &rule, 0) < 0) {
        return error_errno(error, "cannot add a rule for %s", path);
    }
    return 0;
}

/* Rights reach all the way down, and a read-only directory of the host may hold its sockets. */
static bool holds_host_directory(const struct sandbox_plan *plan, const char *path)
{
    for (size_t index = 0; index < plan->entry_count; index++) {
        const struct plan_entry *entry = &plan->entries[index];
        if ((entry->kind == PLAN_READ || entry->kind == PLAN_CACHE) &&
            path_is_within(entry->target, path)) {
            return true;
        }
    }
    return false;
}

static int add_rules(const struct landlock *ruleset, const struct sandbox_plan *plan,
                     struct error *error)
{
    static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/tty",
                                          "/dev/pts"};
    if (grant(ruleset, "/", READ_FILE | READ_DIRECTORY | EXECUTE, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(devices); index++) {
        if (grant(ruleset, devices[index], DEVICE_RIGHTS, error) < 0) {
            return -1;
        }
    }
    for (size_t index = 0; index < plan->entry_count; index++) {
        const struct plan_entry *entry = &plan->entries[index];
        if (entry->kind != PLAN_WRITE && entry->kind != PLAN_OVERLAY && entry->kind != PLAN_CACHE &&
            entry->kind != PLAN_EMPTY) {
            continue;
        }
        uint64_t sockets = holds_host_directory(plan, entry->target) ? 0 : REACH_SOCKET;
        if (grant(ruleset, entry->target, CHANGE_RIGHTS | sockets, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int create(struct landlock *ruleset, int abi, uint64_t left_alone, uint64_t scopes,
                  struct error *error)
{
    struct ruleset_attributes attributes = {
        .files = (RIGHTS_OF_ABI_2 | (abi >= 3 ? TRUNCATE : 0) | (abi >= 5 ? DEVICE_IOCTL : 0) |
                  (abi >= 9 ? REACH_SOCKET : 0)) &
                 ~left_alone,
        .scopes = abi >= 6 ? scopes : 0,
    };
    int fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
    if (fd < 0) {
        return error_errno(error, "cannot create a ruleset");
    }
    *ruleset = (struct landlock){.abi = abi, .fd = fd, .handled = attributes.files};
    return 0;
}

static int enforce(struct landlock *ruleset, struct error *error)
{
    if (syscall(SYS_landlock_restrict_self, ruleset->fd, 0) < 0) {
        return error_errno(error, "cannot enforce the ruleset");
    }
    fd_close(&ruleset->fd);
    /* Anyone may write this device, so only Landlock can be what refuses. */
    AUTO_CLOSE int probe = open("/dev/random", O_WRONLY | O_CLOEXEC);
    return probe >= 0 ? error_set(error, "the kernel took the ruleset but does not enforce it") : 0;
}

int landlock_init(struct landlock *ruleset, const struct sandbox_plan *plan, struct error *error)
{
    int abi = check_abi(plan, error);
    return abi < 0 || create(ruleset, abi, 0, SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS, error) < 0
               ? -1
               : add_rules(ruleset, plan, error);
}

int landlock_grant_terminals(const struct landlock *ruleset, struct error *error)
{
    return grant(ruleset, "/dev/pts", DEVICE_RIGHTS, error);
}

int landlock_apply(struct landlock *ruleset, const struct sandbox_plan *plan, struct error *error)
{
    /* Debuggers write to /proc. The rule stays in the ruleset, but this /proc is ours alone. */
    return plan->allow_ptrace && grant(ruleset, "/proc", WRITE_FILE | TRUNCATE, error) < 0
               ? -1
               : enforce(ruleset, error);
}

static int grant_all(const struct landlock *ruleset, const struct strings *paths, uint64_t rights,
                     struct error *error)
{
    for (size_t index = 0; index < paths->count; index++) {
        AUTO_FREE char *resolved = realpath(paths->items[index], NULL);
        if (resolved != NULL && grant(ruleset, resolved, rights, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int landlock_confine_self(const struct strings *readable, const struct strings *writable,
                          struct error *error)
{
    struct landlock ruleset = {0};
    int abi = check_abi(&(struct sandbox_plan){0}, &(struct error){0});
    if (abi < 0) {
        return 0;
    }
    /* Name lookup reaches services whose sockets come and go. Signals are left to seccomp. */
    if (create(&ruleset, abi, REACH_SOCKET, SCOPE_ABSTRACT_SOCKETS, error) < 0 ||
        grant_all(&ruleset, writable, CHANGE_RIGHTS & ~EXECUTE, error) < 0 ||
        grant_all(&ruleset, readable, READ_FILE | READ_DIRECTORY, error) < 0) {
        return -1;
    }
    return enforce(&ruleset, error);
}
