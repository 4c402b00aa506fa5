#include "agentd/host/main/local_host.h"

#include "agentd/host/recorder/countersign.h"
#include "agentd/host/recorder/recorder.h"
#include "agentd/host/recorder/session_requests.h"
#include "agentd/monitor/launch.h"
#include "agentd/state/host_place.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { CLIENT_FD = 3 };

struct local_device {
    struct signer *signer;
    char id[SHA256_HEX_SIZE];
    struct recorder_device lent;
};

static void local_device_finish(struct local_device *device)
{
    signer_release(&device->signer);
}

static int local_device_load(const char *directory, struct local_device *device,
                             struct error *error)
{
    AUTO_FREE char *path = path_join(directory, HOST_KEY);
    if (directory_make(directory, 0700, error) < 0 ||
        signer_load_or_create(path, &device->signer, error) < 0) {
        return -1;
    }
    public_key_fingerprint(signer_public_key(device->signer), device->id);
    device->lent = (struct recorder_device){
        .directory = directory,
        .signer = device->signer,
        .id = device->id,
        .custody = "user",
    };
    return 0;
}

static volatile sig_atomic_t session_pid;

/* Asked to stop, the host passes that on and stays to seal. */
static void pass_signal_on(int number)
{
    int saved = errno;
    if (session_pid > 0) {
        kill(session_pid, number);
    }
    errno = saved;
}

static void handle_signals(void)
{
    const struct sigaction pass_on = {.sa_handler = pass_signal_on, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &pass_on, NULL);
    sigaction(SIGINT, &pass_on, NULL);
    sigaction(SIGHUP, &pass_on, NULL);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

/* Keeps nothing of the caller's but the channel, or a pipe that it was given would stay open. */
static bool drop_descriptors(int client)
{
    if (dup2(client, CLIENT_FD) < 0) {
        return false;
    }
    closefrom(CLIENT_FD + 1);
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
           dup2(null, STDERR_FILENO) >= 0 && chdir("/") == 0;
}

static int record(int link, const char *directory, struct error *error)
{
    CLEANUP(local_device_finish) struct local_device device = {0};
    AUTO_SESSION_INFO struct session_info info = {0};
    if (local_device_load(directory, &device, error) < 0) {
        channel_send_error(link, error);
        return -1;
    }
    launch_prepare_welcome(directory, geteuid(), &info);
    return recorder_serve(link, &device.lent, &info, error);
}

static int run_host(int client, const char *directory)
{
    struct error error = {0};
    pid_t pid = 0;
    if (!drop_descriptors(client)) {
        return EXIT_FAILURE;
    }
    handle_signals();
    /* The session comes first, so that it loads while the key does. */
    int link = launch_session(CLIENT_FD, &pid, &error);
    if (link < 0) {
        channel_send_error(CLIENT_FD, &error);
        return EXIT_FAILURE;
    }
    session_pid = pid;
    close(CLIENT_FD);
    int result = record(link, directory, &error);
    close(link);
    process_wait(pid);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int local_host_start(const char *directory, struct error *error)
{
    int ends[2];
    if (channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t child = fork();
    if (child < 0) {
        return error_errno(error, "cannot start the recorder");
    }
    if (child == 0) {
        /* A second fork, so that the host is neither our child nor in our terminal's session. */
        pid_t host = setsid() < 0 ? -1 : fork();
        if (host == 0) {
            _exit(run_host(theirs, directory));
        }
        _exit(host < 0 ? errno : 0);
    }
    int failure = process_wait(child);
    if (failure > 0) {
        errno = failure;
        return error_errno(error, "cannot start the recorder");
    }
    return fd_steal(&ours);
}

int local_host_seal(const char *directory, const char *session, struct error *error)
{
    CLEANUP(local_device_finish) struct local_device device = {0};
    if (local_device_load(directory, &device, error) < 0) {
        return -1;
    }
    return recorder_recover(&device.lent, session, error);
}

int local_host_countersign(const char *directory, const char *session, const char *offered,
                           struct error *error)
{
    CLEANUP(local_device_finish) struct local_device device = {0};
    if (local_device_load(directory, &device, error) < 0) {
        return -1;
    }
    return recorder_countersign(&device.lent, session, offered, error);
}
