#include "sandbox/linux/usage.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "sandbox/linux/protocol.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { STALL_SAMPLES = 2000 / USAGE_SAMPLE_MS, MOST_MEMORY_FILES = 4096 };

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
    if ((setrlimit(RLIMIT_CORE, &core) < 0 && lower(RLIMIT_CORE, 0, error) < 0) ||
        lower(RLIMIT_NPROC, process_limit(limits) + HELPER_PROCESSES, error) < 0) {
        return -1;
    }
    /* RLIMIT_AS would break Java and WebAssembly, which reserve far more than they use. */
    return limits->memory_bytes > 0 ? lower(RLIMIT_DATA, limits->memory_bytes, error) : 0;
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

/* The size of the process's memfds, but for those that are among the `counted` inodes already. */
static int64_t measure_memory_files(const char *pid, struct strings *counted)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/fd", pid);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    int64_t bytes = 0;
    directory_list_fd(directory, &names, &(struct error){0});
    for (size_t index = 0; index < names.count && counted->count < MOST_MEMORY_FILES; index++) {
        char start[sizeof("/memfd:")] = "";
        struct stat status;
        if (readlinkat(directory, names.items[index], start, sizeof(start) - 1) < 0 ||
            !text_equal(start, "/memfd:") ||
            fstatat(directory, names.items[index], &status, 0) < 0) {
            continue;
        }
        AUTO_FREE char *inode = xasprintf("%llu", (unsigned long long)status.st_ino);
        if (!strings_contain(counted, inode)) {
            strings_add(counted, inode);
            bytes += (int64_t)status.st_blocks * 512;
        }
    }
    return bytes;
}

/* Shared memory that need not be mapped: memfds, and the segments of the call's IPC namespace. */
static int64_t measure_held(const struct strings *pids)
{
    struct shm_info segments = {0};
    shmctl(0, SHM_INFO, (struct shmid_ds *)(void *)&segments);
    int64_t bytes = (int64_t)segments.shm_rss * sysconf(_SC_PAGESIZE);
    AUTO_STRINGS struct strings counted = {0};
    for (size_t index = 0; index < pids->count; index++) {
        bytes += measure_memory_files(pids->items[index], &counted);
    }
    return bytes;
}

/*
 * `exact` divides shared pages among their users, which costs a walk of every page table. What is
 * `held` may be mapped as well, so only the larger of the two counts.
 */
static struct usage measure(const struct strings *pids, int64_t held, bool exact)
{
    struct usage total = {0};
    int64_t mapped = 0;
    for (size_t index = 0; index < pids->count; index++) {
        const char *pid = pids->items[index];
        AUTO_BUFFER struct buffer status = {0};
        AUTO_BUFFER struct buffer shares = {0};
        if (!read_process_file(pid, "status", &status)) {
            continue;
        }
        total.threads += field(&status, "\nThreads:");
        if (exact && read_process_file(pid, "smaps_rollup", &shares)) {
            total.memory_bytes += field(&shares, "\nPss_Anon:") << 10;
            mapped += field(&shares, "\nPss_Shmem:") << 10;
        } else {
            total.memory_bytes += field(&status, "\nRssAnon:") << 10;
            mapped += field(&status, "\nRssShmem:") << 10;
        }
    }
    total.memory_bytes += mapped > held ? mapped : held;
    return total;
}

void usage_sample(const struct plan_limits *limits, struct usage *peak)
{
    AUTO_STRINGS struct strings pids = {0};
    list_processes(&pids);
    int64_t held = limits->memory_bytes > 0 ? measure_held(&pids) : 0;
    struct usage now = measure(&pids, held, false);
    if (limits->memory_bytes > 0 && now.memory_bytes > limits->memory_bytes) {
        now = measure(&pids, held, true);
    }
    peak->threads = now.threads > peak->threads ? now.threads : peak->threads;
    if (now.memory_bytes > peak->memory_bytes) {
        peak->memory_bytes = now.memory_bytes;
    }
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
    sleep->samples = is_awake || switches != sleep->switches ? 0 : sleep->samples + 1;
    sleep->switches = switches;
    return sleep->samples >= STALL_SAMPLES;
}

enum sandbox_ending usage_blame(const struct plan_limits *limits, const struct usage *peak)
{
    /* An rlimit only fails a system call, so all we have is how near the call came to each. */
    struct statfs scratch;
    struct rusage children = {0};
    getrusage(RUSAGE_CHILDREN, &children);
    int64_t memory = (int64_t)children.ru_maxrss << 10;
    memory = memory > peak->memory_bytes ? memory : peak->memory_bytes;
    if (statfs("/tmp", &scratch) == 0 && (scratch.f_bavail == 0 || scratch.f_ffree == 0)) {
        return ENDED_BY_SCRATCH;
    }
    if (limits->memory_bytes > 0 && memory >= limits->memory_bytes / 4 * 3) {
        return ENDED_BY_MEMORY;
    }
    /* The command itself has gone by the time of the last sample. */
    return peak->threads + 1 >= process_limit(limits) ? ENDED_BY_PROCESSES : ENDED_BY_ITSELF;
}
