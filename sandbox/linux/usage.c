#include "sandbox/linux/usage.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "sandbox/linux/protocol.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { STALL_MS = 2000, MOST_HELD_FILES = 4096 };

static int64_t process_limit(const struct plan_limits *limits)
{
    return limits->processes > 0 ? limits->processes : PLAN_DEFAULT_PROCESSES;
}

static int lower(int resource, int64_t value, struct error *error)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0) {
        return error_errno(error, "getrlimit");
    }
    limit.rlim_max = (rlim_t)value < limit.rlim_max ? (rlim_t)value : limit.rlim_max;
    limit.rlim_cur = limit.rlim_max < limit.rlim_cur ? limit.rlim_max : limit.rlim_cur;
    return setrlimit(resource, &limit) < 0 ? error_errno(error, "setrlimit") : 0;
}

int usage_limit(const struct plan_limits *limits, struct error *error)
{
    /* A core limit of 1 is the only value that also keeps a dump from the host's crash handler. */
    struct rlimit core = {1, 1};
    if (setrlimit(RLIMIT_CORE, &core) < 0 && lower(RLIMIT_CORE, 0, error) < 0) {
        return -1;
    }
    /* None is for memory. Java, WebAssembly and the sanitisers reserve far more than they use. */
    return lower(RLIMIT_NPROC, process_limit(limits) + HELPER_PROCESSES, error);
}

int usage_open_oom_score(struct oom_score *score, struct error *error)
{
    /* The files of a process that is not dumpable are root's. */
    prctl(PR_SET_DUMPABLE, 1);
    *score = (struct oom_score){.fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC)};
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || score->fd < 0 ||
        read(score->fd, score->original, sizeof(score->original) - 1) <= 0) {
        return error_errno(error, "cannot open oom_score_adj");
    }
    return 0;
}

/* A failure only leaves the kernel its usual choice, and whichever it makes ends the call. */
static void set_oom_score(const struct oom_score *score, const char *value)
{
    struct error ignored = {0};
    fd_write_all(score->fd, value, strlen(value), &ignored);
}

void usage_raise_oom_score(const struct oom_score *score)
{
    set_oom_score(score, "1000");
}

void usage_restore_oom_score(struct oom_score *score)
{
    set_oom_score(score, score->original);
    fd_close(&score->fd);
}

static bool read_process_file(const char *pid, const char *name, struct buffer *text)
{
    struct error ignored = {0};
    AUTO_FREE char *path = xasprintf("/proc/%s/%s", pid, name);
    return file_read(path, 1 << 16, text, &ignored) == 0;
}

static int64_t field(const struct buffer *text, const char *label)
{
    const char *found = strstr(buffer_text(text), label);
    return found != NULL ? strtoll(found + strlen(label), NULL, 10) : 0;
}

/* Every process of the call but ourselves. */
static void list_processes(struct strings *pids)
{
    AUTO_STRINGS struct strings names = {0};
    directory_list("/proc", &names, &(struct error){0});
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        if (name[0] >= '1' && name[0] <= '9' && !text_equal(name, "1")) {
            strings_add(pids, name);
        }
    }
}

static bool is_memfd(int directory, const char *link)
{
    char start[sizeof("/memfd:")] = "";
    return readlinkat(directory, link, start, sizeof(start) - 1) > 0 &&
           text_equal(start, "/memfd:");
}

static bool is_in_scratch(const struct stat *file)
{
    struct stat scratch;
    return stat("/tmp", &scratch) == 0 && scratch.st_dev == file->st_dev;
}

bool usage_is_in_memory(pid_t pid, int fd)
{
    struct stat status;
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", pid, fd);
    return stat(link, &status) == 0 && (is_in_scratch(&status) || is_memfd(AT_FDCWD, link));
}

/* Open files that have no name, each counted once. */
struct held {
    struct strings counted;
    int64_t in_memory;
    int64_t on_disk;
};

static void add_held_files(const char *pid, struct held *held)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/fd", pid);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    directory_list_fd(directory, &names, &(struct error){0});
    for (size_t index = 0; index < names.count && held->counted.count < MOST_HELD_FILES; index++) {
        struct stat status;
        if (fstatat(directory, names.items[index], &status, 0) < 0 || !S_ISREG(status.st_mode) ||
            status.st_nlink > 0 || status.st_blocks == 0 || is_in_scratch(&status)) {
            continue;
        }
        AUTO_FREE char *file = xasprintf("%llu:%llu", (unsigned long long)status.st_dev,
                                         (unsigned long long)status.st_ino);
        if (!strings_contain(&held->counted, file)) {
            strings_add(&held->counted, file);
            *(is_memfd(directory, names.items[index]) ? &held->in_memory : &held->on_disk) +=
                (int64_t)status.st_blocks * 512;
        }
    }
}

/* In KiB. */
struct pages {
    int64_t private;
    int64_t shared;
};

/* What is `held` may be mapped as well, so only the larger of the two counts. */
static int64_t add_up(struct pages pages, int64_t held)
{
    return (pages.private << 10) + MAX(pages.shared << 10, held);
}

static void add_process(const char *pid, struct usage *usage, struct pages *at_most,
                        struct pages *exact)
{
    AUTO_BUFFER struct buffer status = {0};
    AUTO_BUFFER struct buffer shares = {0};
    AUTO_BUFFER struct buffer traffic = {0};
    if (!read_process_file(pid, "status", &status)) {
        return;
    }
    read_process_file(pid, "io", &traffic);
    usage->written += field(&traffic, "\nwrite_bytes:");
    usage->threads += field(&status, "\nThreads:");
    int64_t tables = field(&status, "\nVmPTE:");
    struct pages own = {field(&status, "\nRssAnon:") + field(&status, "\nVmSwap:"),
                        field(&status, "\nRssShmem:")};
    at_most->private += own.private + tables;
    at_most->shared += own.shared;
    if (exact == NULL) {
        return;
    }
    if (read_process_file(pid, "smaps_rollup", &shares)) {
        own = (struct pages){field(&shares, "\nPss_Anon:") + field(&shares, "\nSwapPss:"),
                             field(&shares, "\nPss_Shmem:")};
    }
    exact->private += own.private + tables;
    exact->shared += own.shared;
}

struct usage usage_sample(bool exact)
{
    struct rusage children = {0};
    struct shm_info segments = {0};
    getrusage(RUSAGE_CHILDREN, &children);
    shmctl(0, SHM_INFO, (struct shmid_ds *)(void *)&segments);
    struct usage usage = {.written = (int64_t)children.ru_oublock * 512};
    struct held held = {.in_memory = (int64_t)segments.shm_rss * sysconf(_SC_PAGESIZE)};
    struct pages at_most = {0};
    struct pages divided = {0};
    AUTO_STRINGS struct strings pids = {0};
    list_processes(&pids);
    for (size_t index = 0; index < pids.count; index++) {
        add_process(pids.items[index], &usage, &at_most, exact ? &divided : NULL);
        add_held_files(pids.items[index], &held);
    }
    strings_finish(&held.counted);
    usage.memory_at_most = add_up(at_most, held.in_memory);
    usage.memory = exact ? add_up(divided, held.in_memory) : 0;
    usage.unlinked = held.on_disk;
    return usage;
}

int64_t usage_of_machine(void)
{
    AUTO_BUFFER struct buffer text = {0};
    file_read("/proc/meminfo", 1 << 16, &text, &(struct error){0});
    return (field(&text, "\nAnonPages:") + field(&text, "\nShmem:") +
            field(&text, "\nPageTables:") - field(&text, "\nSwapFree:")) *
           1024;
}

bool usage_has_stalled(struct usage_sleep *sleep)
{
    AUTO_STRINGS struct strings pids = {0};
    AUTO_STRINGS struct strings threads = {0};
    list_processes(&pids);
    for (size_t index = 0; index < pids.count; index++) {
        AUTO_FREE char *process = path_join("/proc", pids.items[index]);
        path_glob(process, "task/*/status", &threads);
    }
    bool is_awake = threads.count == 0;
    int64_t switches = 0;
    for (size_t index = 0; index < threads.count; index++) {
        AUTO_BUFFER struct buffer status = {0};
        is_awake |= file_read(threads.items[index], 1 << 16, &status, &(struct error){0}) < 0 ||
                    strstr(buffer_text(&status), "\nState:\tR") != NULL ||
                    strstr(buffer_text(&status), "\nState:\tD") != NULL;
        switches += field(&status, "\nvoluntary_ctxt_switches:");
    }
    int64_t now = clock_monotonic_ms();
    if (is_awake || switches != sleep->switches || sleep->since_ms == 0) {
        sleep->since_ms = now;
    }
    sleep->switches = switches;
    return now - sleep->since_ms >= STALL_MS;
}

enum sandbox_ending usage_blame(const struct plan_limits *limits, int64_t most_threads)
{
    struct statfs scratch;
    if (statfs("/tmp", &scratch) == 0 && (scratch.f_bavail == 0 || scratch.f_ffree == 0)) {
        return ENDED_BY_SCRATCH;
    }
    /* The command itself has gone by the time of the last sample. */
    return most_threads + 1 >= process_limit(limits) ? ENDED_BY_PROCESSES : ENDED_BY_ITSELF;
}
