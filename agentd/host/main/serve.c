#include "agentd/host/main/serve.h"

#include "agentd/host/fleet/log_uploader.h"
#include "agentd/host/fleet/spool_repair.h"
#include "agentd/host/main/client_requests.h"
#include "agentd/host/recorder/recorder.h"
#include "agentd/host/recorder/seal_ledger.h"
#include "agentd/monitor/monitor.h"
#include "agentd/state/host_place.h"
#include "agentd/state/session_logs.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/cli/output.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5,
    ACCEPT_RETRY_MS = 100,
    CONNECTION_MESSAGE_LIMIT = 256,
};

static void report(const char *line)
{
    output_note("%s", line);
}

static int spool(void *fleet, const char *envelope, size_t length, struct error *error)
{
    return fleet_spool(fleet, envelope, length, error) < 0
               ? -1
               : log_uploader_queue(fleet, envelope, length, error);
}

static void spool_head(void *fleet, const char *envelope, size_t length)
{
    fleet_spool_head(fleet, envelope, length);
}

/* Returns a descriptor that becomes readable when we are asked to stop. Threads come later. */
static int watch_signals(struct error *error)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGHUP);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int fd = signalfd(-1, &stops, SFD_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot watch for signals") : fd;
}

/* One log that cannot be sealed is reported, and stops neither the others nor the agent. */
static void recover_sessions(const struct recorder_device *device)
{
    struct error error = {0};
    AUTO_STRINGS struct strings sessions = {0};
    if (logs_list(recorder_device_logs(device), &sessions, &error) < 0) {
        output_warning("%s", error.message);
    }
    for (size_t index = 0; index < sessions.count; index++) {
        const char *session = sessions.items[index];
        AUTO_FREE char *seal = logs_path(recorder_device_logs(device), session, LOGS_SEAL);
        if (file_exists(seal)) {
            continue;
        }
        if (recorder_recover(device, session, &error) == 0) {
            output_note("sealed session %s after its crash", session);
        } else if (error.kind != ERROR_EMPTY_LOG && error.number != ENOENT) {
            output_warning("%s", error.message);
        }
    }
}

static void recover(struct recorder_device device)
{
    struct error error = {0};
    struct seal_ledger ledger = {0};
    /* Opening the ledger spools a seal that a crash caught on its way. */
    if (seal_ledger_open(&device, &ledger, &error) < 0 ||
        spool_repair(device.directory, &error) < 0) {
        output_warning("%s", error.message);
    }
    seal_ledger_close(&ledger);
    AUTO_STRINGS struct strings directories = {0};
    logs_directories(device.directory, &directories);
    for (size_t index = 0; index < directories.count; index++) {
        device.user_directory = index > 0 ? directories.items[index] : NULL;
        recover_sessions(&device);
    }
}

/* "ready", or why no sandbox can be made here. */
static char *ask_doctor(void)
{
    const struct process_request request = {
        .program = "/proc/self/exe",
        .argv = (const char *const[]){program_invocation_short_name, "doctor", "--json", NULL},
    };
    struct error error = {0};
    AUTO_PROCESS_RESULT struct process_result result = {0};
    AUTO_JSON cJSON *findings = NULL;
    if (process_run(&request, "", 0, &result, &error) < 0 ||
        json_parse(buffer_text(&result.output), result.output.length, &findings, &error) < 0) {
        return xasprintf("the doctor gave no answer: %s", error.message);
    }
    return xstrdup(json_is_true(findings, "ready") ? "ready"
                                                   : json_string_or(findings, "error", "failed"));
}

/* Where connections come from: our own listening socket, or the channel from the monitor. */
struct entrance {
    int fd;
    int stops;
    const char *machine_root; /* As in struct agent. */
};

static void add_connection(struct workers *workers, struct connection connection, bool anyone)
{
    struct error refusal = {0};
    if (!anyone && connection.uid != geteuid()) {
        error_set(&refusal, "this agent serves uid %u alone", (unsigned)geteuid());
    } else if (workers_add(workers, connection, &refusal) == 0) {
        return;
    }
    channel_send_error(connection.channel, &refusal);
    fd_close(&connection.channel);
    fd_close(&connection.control);
}

static void accept_one(int listener, struct workers *workers)
{
    AUTO_CLOSE int channel = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    unsigned uid = 0;
    if (channel < 0) {
        /* Out of descriptors, most likely, and the connection will still be waiting. */
        poll(NULL, 0, ACCEPT_RETRY_MS);
    } else if (channel_peer_uid(channel, &uid, &(struct error){0}) == 0) {
        add_connection(workers, (struct connection){fd_steal(&channel), uid, -1}, false);
    }
}

static int receive_one(int monitor, struct workers *workers, struct error *error)
{
    AUTO_MESSAGE struct message message = {0};
    int64_t uid = 0;
    if (channel_expect(monitor, MONITOR_CONNECTION, CONNECTION_MESSAGE_LIMIT, &message, error) <
            0 ||
        json_need_integer(message.body, "uid", &uid, error) < 0) {
        return -1;
    }
    if (message.fd_count != 2) {
        return error_set(error, "the monitor sent no connection");
    }
    struct connection connection = {fd_steal(&message.fds[0]), (unsigned)uid,
                                    fd_steal(&message.fds[1])};
    add_connection(workers, connection, true);
    return 0;
}

static int admit_until_stopped(const struct entrance *entrance, struct workers *workers,
                               struct error *error)
{
    struct pollfd ready[] = {{entrance->stops, POLLIN, 0}, {entrance->fd, POLLIN, 0}};
    for (;;) {
        if (TEMP_FAILURE_RETRY(poll(ready, ARRAY_LENGTH(ready), -1)) < 0) {
            return error_errno(error, "cannot wait for connections");
        }
        if (ready[0].revents != 0 || (ready[1].revents & POLLHUP) != 0) {
            return 0;
        }
        if (entrance->machine_root == NULL) {
            accept_one(entrance->fd, workers);
        } else if (receive_one(entrance->fd, workers, error) < 0) {
            return -1;
        }
    }
}

static int serve(struct fleet *fleet, const char *directory, const struct entrance *entrance,
                 struct error *error)
{
    bool managed = entrance->machine_root != NULL;
    struct host host = {
        .fleet = fleet,
        .device.directory = directory,
        .device.signer = fleet_signer(fleet),
        .device.id = fleet_device(fleet),
        .device.owner = fleet_owner(fleet),
        /* Unmanaged, the user can read the key. And a verifier believes only a managed invite. */
        .device.custody = managed && fleet_is_managed(fleet) ? "agent" : "user",
        .device.ship = spool,
        .device.ship_head = spool_head,
        .device.context = fleet,
        .machine_root = entrance->machine_root,
        .report = report,
    };
    recover(host.device);
    AUTO_FREE char *doctor = ask_doctor();
    AUTO_LOG_UPLOADER struct log_uploader *uploader = NULL;
    if (fleet_start(fleet, doctor, report, error) < 0 ||
        log_uploader_start(fleet, &uploader, error) < 0) {
        return -1;
    }
    output_note("serving %s for %s. %s%s", host.device.id, fleet_org(fleet),
                managed ? "Every user's sessions are recorded in "
                        : "Use it with: export CHOCK_AGENT=",
                directory);
    struct workers *workers = workers_create(host_answer, &host);
    int result = admit_until_stopped(entrance, workers, error);
    shutdown(entrance->fd, SHUT_RDWR);
    workers_destroy(workers, GRACE_SECONDS);
    return result;
}

static int serve_one_user(const char *directory, int stops, struct error *error)
{
    AUTO_FLEET struct fleet *fleet = NULL;
    if (fleet_open(directory, &fleet, error) < 0) {
        return -1;
    }
    /* The state directory is locked, so a socket found there was left by a crash. */
    AUTO_FREE char *socket_path = path_join(directory, HOST_SOCKET);
    unlink(socket_path);
    AUTO_CLOSE int listener = channel_listen(socket_path, 0600, error);
    if (listener < 0) {
        return -1;
    }
    int result = serve(fleet, directory, &(struct entrance){.fd = listener, .stops = stops}, error);
    unlink(socket_path);
    return result;
}

static int keep(int monitor, void *context, struct error *error)
{
    struct entrance *entrance = context;
    entrance->fd = monitor;
    /* Each session takes half a dozen descriptors here. */
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (chdir("/") < 0 || setenv("HOME", MANAGED_STATE, true) < 0) {
        return error_errno(error, "cannot leave root's directories");
    }
    AUTO_FLEET struct fleet *fleet = NULL;
    return fleet_open(MANAGED_STATE, &fleet, error) < 0
               ? -1
               : serve(fleet, MANAGED_STATE, entrance, error);
}

static int run_serve(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_CLOSE int stops = watch_signals(error);
    if (stops < 0 || fleet_directory(cli_value(call, "state"), &directory, error) < 0) {
        return -1;
    }
    if (managed_is_half_made(directory)) {
        return error_set(error, MANAGED_HALF_MADE);
    }
    if (!managed_is_on()) {
        return serve_one_user(directory, stops, error);
    }
    struct managed_account account = {0};
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    if (managed_read_root(&root, error) < 0 || managed_find_account(&account, error) < 0) {
        return -1;
    }
    struct entrance entrance = {.stops = stops, .machine_root = root.digest};
    return monitor_run(account, stops, keep, &entrance, error);
}

const struct cli_command serve_command = {
    .name = "serve",
    .summary = "keep the ceiling current, and start, record and seal sessions",
    .details =
        "On a managed machine, root runs it for every user. Elsewhere it serves the user who\n"
        "runs it, and CHOCK_AGENT=DIR points chock at it.\n"
        "On SIGTERM, SIGINT or SIGHUP it ends and seals the running sessions, then exits 0.",
    .options =
        (const struct cli_option[]){
            {.name = "state", .value = "DIR", .help = "the state directory that was enrolled"},
            {0},
        },
    .run = run_serve,
};
