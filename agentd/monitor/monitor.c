#include "agentd/monitor/monitor.h"

#include "agentd/monitor/service_manager.h"
#include "agentd/protocol/host_messages.h"
#include "agentd/state/host_place.h"
#include "agentd/state/managed.h"
#include "agentd/state/programs.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOCKET_PATH MANAGED_RUNTIME "/" HOST_SOCKET
#define LOCK_PATH MANAGED_RUNTIME "/monitor.lock"

enum { ACCEPT_RETRY_MS = 100, NUDGE_US = 2000 };
enum { WATCH_SIGNALS, WATCH_LISTENER, WATCH_CONTROLS };

/* A slot is in use while it has a control socket or a process. */
struct slot {
    unsigned uid;
    int client; /* Our own copy, so that the host cannot choose whom a session runs as. */
    int control;
    pid_t session;
};

struct monitor {
    bool is_managed;
    struct managed_account account; /* The host's, on a managed machine. */
    int signals;
    int listener;
    bool owns_socket;  /* Not if it is the service manager's, or the host's. */
    const char *group; /* A delegated control group, or NULL. */
    int host;
    pid_t host_pid; /* 0 once it has ended. */
    int host_status;
    struct slot slots[HOST_MOST_CONNECTIONS];
};

static int find_slot(struct monitor *monitor, unsigned uid, struct slot **found,
                     struct error *error)
{
    struct slot *vacant = NULL;
    int held = 0;
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        struct slot *slot = &monitor->slots[index];
        if (slot->control < 0 && slot->session == 0) {
            vacant = slot;
        } else if (slot->uid == uid) {
            held++;
        }
    }
    if (!monitor->is_managed && uid != geteuid()) {
        return error_set(error, "this chock-agentd serves uid %u alone", (unsigned)geteuid());
    }
    if (monitor->is_managed && uid == monitor->account.uid) {
        return error_set(error, "chock-agentd's own account may start no session");
    }
    if (monitor->is_managed && held >= MONITOR_USER_LIMIT) {
        return error_set(error, "you are at the limit of %d sessions at once", MONITOR_USER_LIMIT);
    }
    if (vacant == NULL) {
        return error_set(error, "chock-agentd is at its limit of %d sessions at once",
                         HOST_MOST_CONNECTIONS);
    }
    *found = vacant;
    return 0;
}

static int admit(struct monitor *monitor, int *client, struct error *error)
{
    unsigned uid = 0;
    struct slot *slot = NULL;
    int ends[2];
    if (channel_peer_uid(*client, &uid, error) < 0 || find_slot(monitor, uid, &slot, error) < 0 ||
        channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    AUTO_JSON cJSON *connection = message_body(MONITOR_CONNECTION);
    json_set_integer(connection, "uid", uid);
    if (channel_send_fds(monitor->host, connection, (int[]){*client, theirs}, 2, error) < 0) {
        return -1;
    }
    *slot = (struct slot){.uid = uid, .client = fd_steal(client), .control = fd_steal(&ours)};
    return 0;
}

static void accept_one(struct monitor *monitor)
{
    struct error refusal = {0};
    AUTO_CLOSE int client = accept4(monitor->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0) {
        poll(NULL, 0, ACCEPT_RETRY_MS);
    } else if (admit(monitor, &client, &refusal) < 0) {
        channel_send_error(client, &refusal);
    }
}

static void start_session(const struct monitor *monitor, struct slot *slot)
{
    struct error error = {0};
    AUTO_JSON cJSON *started = message_body(MONITOR_STARTED);
    AUTO_CLOSE int link =
        program_start_session(slot->client, monitor->is_managed, &slot->session, &error);
    fd_close(&slot->client);
    if (link < 0) {
        channel_send_error(slot->control, &error);
        return;
    }
    /* It starts nothing until the host has this link, and has told it of its session. */
    if (monitor->group != NULL) {
        service_place_session(monitor->group, slot->uid, slot->session);
    }
    channel_send_fds(slot->control, started, &link, 1, &error);
}

static void close_slot(struct slot *slot)
{
    fd_close(&slot->client);
    fd_close(&slot->control);
    if (slot->session > 0) {
        kill(slot->session, SIGKILL);
    }
}

/* Anything but an order that makes sense now, the end of the stream included, closes the slot. */
static void obey(const struct monitor *monitor, struct slot *slot)
{
    char order = 0;
    recv(slot->control, &order, 1, MSG_DONTWAIT);
    if (order == MONITOR_START && slot->client >= 0) {
        start_session(monitor, slot);
    } else if ((order == MONITOR_TERMINATE || order == MONITOR_KILL) && slot->session > 0) {
        kill(slot->session, order == MONITOR_KILL ? SIGKILL : SIGTERM);
    } else {
        close_slot(slot);
    }
}

static void reap(struct monitor *monitor)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == monitor->host_pid) {
            monitor->host_pid = 0;
            monitor->host_status = status;
        }
        for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
            if (monitor->slots[index].session == pid) {
                monitor->slots[index].session = 0;
                close_slot(&monitor->slots[index]);
            }
        }
    }
}

static void stop_listening(struct monitor *monitor)
{
    if (monitor->owns_socket && monitor->listener >= 0) {
        unlink(SOCKET_PATH);
    }
    fd_close(&monitor->listener);
    fd_close(&monitor->host);
}

/* Closing its channel is what asks the host to stop. */
static void take_signal(struct monitor *monitor)
{
    struct signalfd_siginfo received;
    if (read(monitor->signals, &received, sizeof(received)) < 0) {
        return;
    }
    (received.ssi_signo == SIGCHLD ? reap : stop_listening)(monitor);
}

static void ignore_nudge(int number)
{
    (void)number;
}

/*
 * Closing a connection also closes the descriptors that are queued on it, and one of those can be a
 * socket that lingers for as long as its user likes. Only a signal ends that wait.
 */
static void nudge_while_busy(bool busy)
{
    const struct timeval period = {.tv_usec = busy ? NUDGE_US : 0};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

static void serve_once(struct monitor *monitor)
{
    struct pollfd events[WATCH_CONTROLS + HOST_MOST_CONNECTIONS] = {
        [WATCH_SIGNALS] = {monitor->signals, POLLIN, 0},
        [WATCH_LISTENER] = {monitor->listener, POLLIN, 0},
    };
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        events[WATCH_CONTROLS + index] = (struct pollfd){monitor->slots[index].control, POLLIN, 0};
    }
    nudge_while_busy(false);
    poll(events, ARRAY_LENGTH(events), -1);
    nudge_while_busy(true);
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        if (events[WATCH_CONTROLS + index].revents != 0) {
            obey(monitor, &monitor->slots[index]);
        }
    }
    if (events[WATCH_SIGNALS].revents != 0) {
        take_signal(monitor);
    } else if (events[WATCH_LISTENER].revents != 0) {
        accept_one(monitor);
    }
}

static int serve(struct monitor *monitor, struct error *error)
{
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        monitor->slots[index] = (struct slot){.client = -1, .control = -1};
    }
    sigset_t nudges;
    sigemptyset(&nudges);
    sigaddset(&nudges, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_nudge, .sa_flags = SA_RESTART},
              NULL);
    sigprocmask(SIG_UNBLOCK, &nudges, NULL);
    while (monitor->host_pid > 0) {
        serve_once(monitor);
    }
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        close_slot(&monitor->slots[index]);
    }
    stop_listening(monitor);
    nudge_while_busy(false);
    if (WIFSIGNALED(monitor->host_status)) {
        return error_set(error, "the host was ended by signal %d", WTERMSIG(monitor->host_status));
    }
    return WEXITSTATUS(monitor->host_status);
}

/* Returns the lock that makes the socket ours to replace. */
static int listen_for_users(struct monitor *monitor, struct error *error)
{
    struct stat status;
    if (directory_make(MANAGED_RUNTIME, 0755, error) < 0) {
        return -1;
    }
    if (stat(MANAGED_RUNTIME, &status) < 0 || status.st_uid != 0 ||
        (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
        return error_set(error, MANAGED_RUNTIME " must be writable by root alone");
    }
    AUTO_CLOSE int lock = file_lock(LOCK_PATH, false, error);
    if (lock < 0) {
        return error->number == EWOULDBLOCK ? error_set(error, "chock-agentd is already running")
                                            : -1;
    }
    if (service_take_listener(SOCKET_PATH, &monitor->listener, error) < 0) {
        return -1;
    }
    monitor->owns_socket = monitor->listener < 0;
    if (monitor->owns_socket) {
        unlink(SOCKET_PATH);
        monitor->listener = channel_listen(SOCKET_PATH, 0666, error);
    }
    return monitor->listener < 0 ? -1 : fd_steal(&lock);
}

static int watch_signals(struct error *error)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++) {
        sigaddset(&watched, numbers[index]);
    }
    /* The host inherits all this. So a signal to both leaves the stopping to the monitor. */
    sigprocmask(SIG_BLOCK, &watched, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int fd = signalfd(-1, &watched, SFD_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot watch for signals") : fd;
}

/* Runs in the child. Root is given up here, so the host's libraries never run as root. */
static int become_host(const struct monitor *monitor, const char *directory, int channel, int root,
                       struct error *error)
{
    const struct program_request request = {
        .program = PROGRAM_HOST,
        .arguments = {"serve", monitor->is_managed ? NULL : "--state", directory},
        .fds = {-1, -1, STDERR_FILENO, [HOST_CHANNEL_FD] = channel, [HOST_ROOT_FD] = root},
    };
    if (!monitor->is_managed) {
        /* Whoever kills chock-agentd can then start another at once. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return program_become(&request, error);
    }
    setsid(); /* Root's terminal is not for the host to type into. */
    if (chdir("/") < 0 || setenv("HOME", MANAGED_STATE, true) < 0) {
        return error_errno(error, "cannot leave root's directories");
    }
    return managed_become(monitor->account, NULL, 0, error) < 0 ? -1
                                                                : program_become(&request, error);
}

static int start_host(struct monitor *monitor, const char *directory, int root, struct error *error)
{
    int ends[2];
    if (channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int far_end = ends[1];
    monitor->host = ends[0];
    monitor->host_pid = fork();
    if (monitor->host_pid == 0) {
        become_host(monitor, directory, far_end, root, error);
        output_error("%s", error->message);
        _exit(EXIT_FAILURE);
    }
    fd_close(&far_end);
    /* A host that cannot start says why itself, and its status becomes ours. */
    AUTO_MESSAGE struct message message = {0};
    if (monitor->host_pid > 0 && !monitor->is_managed &&
        channel_expect(monitor->host, MONITOR_LISTENER, HOST_MESSAGE_LIMIT, &message,
                       &(struct error){0}) == 0 &&
        message.fd_count == 1) {
        monitor->listener = fd_steal(&message.fds[0]);
    }
    /* The host waits for our answers, so from now on we must never wait for it. */
    return monitor->host_pid < 0 || fcntl(monitor->host, F_SETFL, O_NONBLOCK) < 0
               ? error_errno(error, "cannot start the host")
               : 0;
}

static int serve_every_user(struct monitor *monitor, struct error *error)
{
    AUTO_CLOSE int root = managed_open_root(error);
    if (root < 0 || managed_find_account(&monitor->account, error) < 0) {
        return -1;
    }
    umask(022);
    /* Real and effective groups that differ put every session process in secure-execution mode. */
    if (setregid(monitor->account.gid, 0) < 0) {
        return error_errno(error, "cannot take on group %u", monitor->account.gid);
    }
    AUTO_CLOSE int lock = listen_for_users(monitor, error);
    if (lock < 0) {
        return -1;
    }
    AUTO_FREE char *group = service_divide_group();
    monitor->group = group;
    return start_host(monitor, NULL, root, error) < 0 ? -1 : serve(monitor, error);
}

int monitor_run(const char *state, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_CLOSE int signals = watch_signals(error);
    if (signals < 0 || managed_choose_state(state, &directory, error) < 0) {
        return -1;
    }
    if (managed_is_half_made(directory)) {
        return error_set(error, MANAGED_HALF_MADE);
    }
    struct monitor monitor = {.is_managed = managed_is_on(), .signals = signals, .listener = -1};
    if (monitor.is_managed) {
        return serve_every_user(&monitor, error);
    }
    return start_host(&monitor, directory, -1, error) < 0 ? -1 : serve(&monitor, error);
}
