#include "agentd/daemon/serve.h"

#include "agentd/daemon/requests.h"
#include "agentd/host/place.h"
#include "agentd/recorder/ledger.h"
#include "agentd/recorder/logs.h"
#include "agentd/recorder/recorder.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/cli/output.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5,
    ACCEPT_RETRY_MS = 100,
};

static void report(const char *line)
{
    output_note("%s", line);
}

static int spool(void *fleet, const char *envelope, size_t length, struct error *error)
{
    return fleet_spool(fleet, envelope, length, error);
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
    struct ledger ledger = {0};
    AUTO_STRINGS struct strings sessions = {0};
    /* Opening the ledger spools a seal that a crash caught on its way. */
    if (ledger_open(device, &ledger, &error) < 0 ||
        logs_list(device->directory, &sessions, &error) < 0) {
        output_warning("%s", error.message);
    }
    ledger_close(&ledger);
    for (size_t index = 0; index < sessions.count; index++) {
        const char *session = sessions.items[index];
        AUTO_FREE char *seal = logs_path(device->directory, session, LOGS_SEAL);
        if (file_exists(seal)) {
            continue;
        }
        if (recorder_recover(device, session, &error) == 0) {
            output_note("sealed session %s after its crash", session);
        } else if (error.number != ENODATA && error.number != ENOENT) {
            output_warning("%s", error.message);
        }
    }
}

static int accept_until_stopped(int listener, int stops, struct workers *workers,
                                struct error *error)
{
    struct pollfd ready[] = {{.fd = stops, .events = POLLIN}, {.fd = listener, .events = POLLIN}};
    for (;;) {
        if (TEMP_FAILURE_RETRY(poll(ready, ARRAY_LENGTH(ready), -1)) < 0) {
            return error_errno(error, "cannot wait for connections");
        }
        if (ready[0].revents != 0) {
            return 0;
        }
        int channel = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        struct error refusal = {0};
        if (channel < 0) {
            /* Out of descriptors, most likely, and the connection will still be waiting. */
            poll(ready, 1, ACCEPT_RETRY_MS);
        } else if (workers_add(workers, channel, &refusal) < 0) {
            channel_send_error(channel, &refusal);
            close(channel);
        }
    }
}

static int serve(struct agent *agent, int stops, struct error *error)
{
    /* The state directory is locked, so a socket found there was left by a crash. */
    AUTO_FREE char *socket_path = path_join(agent->device.directory, HOST_SOCKET);
    unlink(socket_path);
    AUTO_CLOSE int listener = channel_listen(socket_path, 0600, error);
    if (listener < 0) {
        return -1;
    }
    recover_sessions(&agent->device);
    struct workers *workers = workers_create(agent_answer, agent);
    int result = fleet_start(agent->fleet, report, error);
    if (result == 0) {
        output_note("serving %s for %s. Use it with: export CHOCK_AGENT=%s", agent->device.id,
                    fleet_org(agent->fleet), agent->device.directory);
        result = accept_until_stopped(listener, stops, workers, error);
    }
    unlink(socket_path);
    fd_close(&listener);
    workers_destroy(workers, GRACE_SECONDS);
    return result;
}

static int run_serve(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    AUTO_FLEET struct fleet *fleet = NULL;
    AUTO_CLOSE int stops = watch_signals(error);
    if (stops < 0 || fleet_directory(cli_value(call, "state"), &directory, error) < 0 ||
        fleet_open(directory, &fleet, error) < 0) {
        return -1;
    }
    struct agent agent = {
        .fleet = fleet,
        .device.directory = directory,
        .device.signer = fleet_signer(fleet),
        .device.id = fleet_device(fleet),
        .device.owner = fleet_owner(fleet),
        /* Whatever the invite was, the user whom this agent serves can read its key. */
        .device.custody = "user",
        .device.ship = spool,
        .device.context = fleet,
        .report = report,
    };
    return serve(&agent, stops, error);
}

const struct cli_command serve_command = {
    .name = "serve",
    .summary = "keep the ceiling current, and start, record and seal sessions",
    .details = "Serves the user who runs it; CHOCK_AGENT=DIR points chock at it.\n"
               "On SIGTERM, SIGINT or SIGHUP it ends and seals the running sessions, then exits 0.",
    .options =
        (const struct cli_option[]){
            {.name = "state", .value = "DIR", .help = "the state directory that was enrolled"},
            {0},
        },
    .run = run_serve,
};
