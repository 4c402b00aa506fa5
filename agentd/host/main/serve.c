#include "agentd/host/main/serve.h"

#include "agentd/host/fleet/enroll.h"
#include "agentd/host/fleet/log_uploader.h"
#include "agentd/host/fleet/sink_writer.h"
#include "agentd/host/fleet/spool_repair.h"
#include "agentd/host/main/client_requests.h"
#include "agentd/host/recorder/confinement.h"
#include "agentd/host/recorder/recorder.h"
#include "agentd/host/recorder/seal_ledger.h"
#include "agentd/monitor/monitor.h"
#include "agentd/state/host_place.h"
#include "agentd/state/managed.h"
#include "agentd/state/programs.h"
#include "agentd/state/session_logs.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/cli/output.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5,
    DOCTOR_LIMIT = 64 << 10,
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

/* One log that cannot be sealed is reported, and stops neither the others nor the host. */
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

static int run_doctor(cJSON **findings, struct error *error)
{
    int ends[2];
    pid_t pid = 0;
    if (channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_BUFFER struct buffer text = {0};
    const struct program_request request = {.program = PROGRAM_SESSION,
                                            .arguments = {"doctor", "--json"},
                                            .fds = {-1, ends[1], -1, -1, -1}};
    int result = program_start(&request, &pid, error);
    close(ends[1]);
    if (result < 0) {
        return -1;
    }
    result = fd_read_all(ours, DOCTOR_LIMIT, &text, error);
    process_wait(pid);
    return result < 0 ? -1 : json_parse(buffer_text(&text), text.length, findings, error);
}

/* "ready", or why no sandbox can be made here. */
static char *ask_doctor(void)
{
    struct error error = {0};
    AUTO_JSON cJSON *findings = NULL;
    if (run_doctor(&findings, &error) < 0) {
        return xasprintf("the doctor gave no answer: %s", error.message);
    }
    return xstrdup(json_is_true(findings, "ready") ? "ready"
                                                   : json_string_or(findings, "error", "failed"));
}

static int receive_one(struct workers *workers, struct error *error)
{
    AUTO_MESSAGE struct message message = {0};
    int64_t uid = 0;
    if (channel_expect(HOST_CHANNEL_FD, MONITOR_CONNECTION, CONNECTION_MESSAGE_LIMIT, &message,
                       error) < 0 ||
        json_need_integer(message.body, "uid", &uid, error) < 0) {
        return -1;
    }
    if (message.fd_count != 2) {
        return error_set(error, "the monitor sent no connection");
    }
    struct error refusal = {0};
    if (workers_add(workers, (struct connection){message.fds[0], (unsigned)uid, message.fds[1]},
                    &refusal) < 0) {
        channel_send_error(message.fds[0], &refusal);
    } else {
        message.fd_count = 0;
    }
    return 0;
}

/* The monitor hangs up to say "stop". */
static int admit_until_stopped(struct workers *workers, struct error *error)
{
    while (receive_one(workers, error) == 0) {
    }
    if (error->number != EPIPE && error->number != ECONNRESET) {
        return -1;
    }
    error_clear(error);
    return 0;
}

/* `machine_root` is as in struct host. */
static volatile sig_atomic_t has_lost_side_process;

/* A confined host cannot start another, so it stops, and the service manager starts it again. */
static void stop_for_side_process(int number)
{
    (void)number;
    int saved = errno;
    if (waitpid(-1, NULL, WNOHANG) > 0) {
        has_lost_side_process = true;
        shutdown(HOST_CHANNEL_FD, SHUT_RD);
    }
    errno = saved;
}

static int serve(struct fleet *fleet, const char *directory, const char *machine_root, int sinks,
                 struct error *error)
{
    bool managed = machine_root != NULL;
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
        .machine_root = machine_root,
        .report = report,
    };
    AUTO_FREE char *doctor = ask_doctor();
    const struct sigaction on_child = {.sa_handler = stop_for_side_process,
                                       .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigaction(SIGCHLD, &on_child, NULL);
    sigprocmask(SIG_UNBLOCK, &children, NULL);
    if (host_confine(directory, true, 0, error) < 0) {
        return -1;
    }
    recover(host.device);
    AUTO_LOG_UPLOADER struct log_uploader *uploader = NULL;
    if (fleet_start(fleet, doctor, report, error) < 0 ||
        log_uploader_start(fleet, sinks, &uploader, error) < 0) {
        return -1;
    }
    output_note("serving %s for %s. %s%s", host.device.id, fleet_org(fleet),
                managed ? "Every user's sessions are recorded in "
                        : "Use it with: export CHOCK_AGENT=",
                directory);
    struct workers *workers = workers_create(host_answer, &host);
    int result = admit_until_stopped(workers, error);
    if (has_lost_side_process) {
        result = error_set(error, "chock-sinks or chock-card has ended. Start chock-agentd again");
    }
    shutdown(HOST_CHANNEL_FD, SHUT_RDWR);
    workers_destroy(workers, GRACE_SECONDS);
    return result;
}

static int serve_one_user(struct fleet *fleet, const char *directory, int sinks,
                          struct error *error)
{
    /* The state directory is locked, so a socket found there was left by a crash. */
    AUTO_FREE char *socket_path = path_join(directory, HOST_SOCKET);
    unlink(socket_path);
    AUTO_JSON cJSON *body = message_body(MONITOR_LISTENER);
    AUTO_CLOSE int listener = channel_listen(socket_path, 0600, error);
    if (listener < 0 || channel_send_fds(HOST_CHANNEL_FD, body, &listener, 1, error) < 0) {
        return -1;
    }
    fd_close(&listener);
    int result = serve(fleet, directory, NULL, sinks, error);
    unlink(socket_path);
    return result;
}

int serve_run(const struct cli_call *call, struct error *error)
{
    const char *own_state = cli_value(call, "state");
    programs_inherit();
    if (program_descriptor(PROGRAM_SESSION, error) < 0) {
        return -1;
    }
    /* Each session takes half a dozen descriptors here. */
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    if (own_state == NULL) {
        prctl(PR_SET_DUMPABLE, 0);
        if (enroll_read_machine_root(HOST_ROOT_FD, &root, error) < 0) {
            return -1;
        }
    }
    /* The sink writer comes before the key, so that its memory never holds that. */
    AUTO_CLOSE int sinks = sink_writer_start(error);
    AUTO_FLEET struct fleet *fleet = NULL;
    if (sinks < 0 || fleet_open(own_state != NULL ? own_state : MANAGED_STATE, &fleet, error) < 0) {
        return -1;
    }
    return own_state != NULL ? serve_one_user(fleet, own_state, sinks, error)
                             : serve(fleet, MANAGED_STATE, root.digest, sinks, error);
}
