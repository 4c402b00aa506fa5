#include "agentd/monitor/monitor.h"

#include "agentd/monitor/launch.h"
#include "agentd/monitor/service_manager.h"
#include "agentd/protocol/host_messages.h"
#include "agentd/state/host_place.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOCKET_PATH MANAGED_RUNTIME "/" HOST_SOCKET
#define LOCK_PATH MANAGED_RUNTIME "/monitor.lock"

enum { ACCEPT_RETRY_MS = 100, NUDGE_US = 2000 };
enum { WATCH_STOPS, WATCH_CHILDREN, WATCH_LISTENER, WATCH_CONTROLS };

/* A slot is in use while it has a control socket or a process. */
struct slot {
    unsigned uid;
    int client; /* Our own copy, so that the keeper cannot choose whom a session runs as. */
    int control;
    pid_t session;
};

struct monitor {
    struct managed_account account;
    int stops;
    int children;
    int listener;
    bool is_activated; /* The socket is the service manager's, and outlives us. */
    const char *group; /* A delegated control group, or NULL. */
    int keeper;
    pid_t keeper_pid; /* 0 once it has ended. */
    int keeper_status;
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
    if (uid == monitor->account.uid) {
        return error_set(error, "the agent's own account may start no session");
    }
    if (held >= MONITOR_USER_LIMIT) {
        return error_set(error, "you are at the limit of %d sessions at once", MONITOR_USER_LIMIT);
    }
    if (vacant == NULL) {
        return error_set(error, "the agent is at its limit of %d sessions at once",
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
    if (channel_send_fds(monitor->keeper, connection, (int[]){*client, theirs}, 2, error) < 0) {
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
    AUTO_CLOSE int link = launch_session_for_caller(slot->client, &slot->session, &error);
    fd_close(&slot->client);
    if (link < 0) {
        channel_send_error(slot->control, &error);
        return;
    }
    /* It starts nothing until the keeper has this link, and has welcomed it. */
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
    struct signalfd_siginfo signal_info;
    if (read(monitor->children, &signal_info, sizeof(signal_info)) < 0) {
        return;
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == monitor->keeper_pid) {
            monitor->keeper_pid = 0;
            monitor->keeper_status = status;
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
    if (!monitor->is_activated) {
        unlink(SOCKET_PATH);
    }
    fd_close(&monitor->listener);
    fd_close(&monitor->keeper);
    monitor->stops = -1;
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
        [WATCH_STOPS] = {monitor->stops, POLLIN, 0},
        [WATCH_CHILDREN] = {monitor->children, POLLIN, 0},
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
    if (events[WATCH_CHILDREN].revents != 0) {
        reap(monitor);
    }
    if (events[WATCH_STOPS].revents != 0) {
        stop_listening(monitor);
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
    while (monitor->keeper_pid > 0) {
        serve_once(monitor);
    }
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        close_slot(&monitor->slots[index]);
    }
    stop_listening(monitor);
    nudge_while_busy(false);
    if (WIFSIGNALED(monitor->keeper_status)) {
        return error_set(error, "the keeper was ended by signal %d",
                         WTERMSIG(monitor->keeper_status));
    }
    return WEXITSTATUS(monitor->keeper_status);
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
        return error->number == EWOULDBLOCK ? error_set(error, "the agent is already running") : -1;
    }
    if (service_take_listener(SOCKET_PATH, &monitor->listener, error) < 0) {
        return -1;
    }
    monitor->is_activated = monitor->listener >= 0;
    if (!monitor->is_activated) {
        unlink(SOCKET_PATH);
        monitor->listener = channel_listen(SOCKET_PATH, 0666, error);
    }
    return monitor->listener < 0 ? -1 : fd_steal(&lock);
}

static int watch_children(struct error *error)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGCHLD);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    int fd = signalfd(-1, &endings, SFD_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot watch for processes that end") : fd;
}

int monitor_run(struct managed_account account, int stops, keeper_function *keeper, void *context,
                struct error *error)
{
    umask(022);
    /* Real and effective groups that differ put every program we start in secure-execution mode. */
    if (setregid(account.gid, 0) < 0) {
        return error_errno(error, "cannot take on group %u", account.gid);
    }
    struct monitor monitor = {.account = account, .stops = stops};
    int ends[2];
    AUTO_CLOSE int children = watch_children(error);
    AUTO_CLOSE int lock = children < 0 ? -1 : listen_for_users(&monitor, error);
    if (lock < 0 || channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int far_end = ends[1];
    AUTO_FREE char *group = service_divide_group();
    monitor.group = group;
    monitor.children = children;
    monitor.keeper = ends[0];
    /* The keeper waits for our answers, so we must never wait for it. */
    monitor.keeper_pid = fcntl(monitor.keeper, F_SETFL, O_NONBLOCK) < 0 ? -1 : fork();
    if (monitor.keeper_pid < 0) {
        return error_errno(error, "cannot start the keeper");
    }
    if (monitor.keeper_pid > 0) {
        fd_close(&far_end);
        return serve(&monitor, error);
    }
    fd_close(&lock);
    fd_close(&monitor.listener);
    fd_close(&monitor.keeper);
    setsid(); /* Root's terminal is not for the keeper to type into. */
    return managed_become(account, NULL, 0, error) < 0 ? -1 : keeper(far_end, context, error);
}
