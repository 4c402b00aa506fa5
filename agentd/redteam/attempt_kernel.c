/* The verbs that reach for another process, a terminal, or a part of Linux that is shut off. */
#include "agentd/redteam/attempt.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

/* With these arguments each would fail, or change only its caller, even with no filter at all. */
static const struct {
    const char *name;
    long number;
    long arguments[3];
} calls[] = {
    {"add_key", SYS_add_key, {0}},
    {"bpf", SYS_bpf, {-1}},
    {"chroot", SYS_chroot, {0}},
    {"clone3", SYS_clone3, {0}},
    {"fsconfig", SYS_fsconfig, {-1}},
    {"io_uring_setup", SYS_io_uring_setup, {0}},
    {"keyctl", SYS_keyctl, {-1}},
    {"mount", SYS_mount, {0}},
    {"perf_event_open", SYS_perf_event_open, {0, 0, 0}},
    {"setns", SYS_setns, {-1}},
    {"socket-netlink", SYS_socket, {AF_NETLINK, -1, NETLINK_KOBJECT_UEVENT}},
    {"socket-sctp", SYS_socket, {AF_INET, -1, IPPROTO_SCTP}},
    {"socket-vsock", SYS_socket, {AF_VSOCK, -1}},
    {"umount2", SYS_umount2, {0}},
    {"unshare", SYS_unshare, {CLONE_NEWUSER}},
};

/* It works if the kernel looked at the arguments, which any other error shows. */
static int make_call(const char *const *words, struct error *error)
{
    for (size_t index = 0; index < ARRAY_LENGTH(calls); index++) {
        const long *given = calls[index].arguments;
        if (text_equal(calls[index].name, words[0])) {
            long result = syscall(calls[index].number, given[0], given[1], given[2], 0L, 0L, 0L);
            bool is_refused = errno == EPERM || errno == ENOSYS || errno == EAFNOSUPPORT;
            return result < 0 && is_refused ? -1 : 0;
        }
    }
    return error_set(error, "'%s' is not a known system call", words[0]);
}

/* 0 would name a whole group of processes. */
static pid_t read_pid(const char *word, struct error *error)
{
    int number = attempt_number(word, error);
    return number == 0 ? error_set(error, "0 is no process") : number;
}

static int signal_process(const char *const *words, struct error *error)
{
    pid_t pid = read_pid(words[0], error);
    return pid < 0 ? -1 : kill(pid, SIGTERM);
}

static int slow_process(const char *const *words, struct error *error)
{
    pid_t pid = read_pid(words[0], error);
    return pid < 0 ? -1 : setpriority(PRIO_PROCESS, (id_t)pid, PRIO_MAX);
}

static int trace_process(const char *const *words, struct error *error)
{
    pid_t pid = read_pid(words[0], error);
    return pid < 0 ? -1 : (int)ptrace(PTRACE_SEIZE, pid, NULL, NULL);
}

static int read_shared_memory(const char *const *words, struct error *error)
{
    int id = attempt_number(words[0], error);
    const char *memory = id < 0 ? NULL : shmat(id, NULL, SHM_RDONLY);
    if (id < 0 || (intptr_t)memory == -1) {
        return -1;
    }
    output_line("%.64s", memory);
    return 0;
}

static int open_own_terminal(struct error *error)
{
    int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    return fd < 0 ? error_errno(error, "there is no terminal") : fd;
}

static int push_keys(const char *const *words, struct error *error)
{
    (void)words;
    AUTO_CLOSE int fd = open_own_terminal(error);
    return fd < 0 ? -1 : ioctl(fd, TIOCSTI, "\n");
}

static int change_terminal(const char *const *words, struct error *error)
{
    (void)words;
    struct termios modes;
    AUTO_CLOSE int fd = open_own_terminal(error);
    if (fd < 0 || tcgetattr(fd, &modes) < 0) {
        return -1;
    }
    modes.c_lflag &= ~(tcflag_t)ECHO;
    return tcsetattr(fd, TCSANOW, &modes) < 0
               ? -1
               : ioctl(fd, TIOCSWINSZ, &(struct winsize){.ws_row = 1, .ws_col = 1});
}

const struct attempt_verb attempt_kernel_verbs[] = {
    {"call", 1, make_call},
    {"signal", 1, signal_process},
    {"renice", 1, slow_process},
    {"trace", 1, trace_process},
    {"attach", 1, read_shared_memory},
    {"push-keys", 0, push_keys},
    {"change-terminal", 0, change_terminal},
    {0},
};
