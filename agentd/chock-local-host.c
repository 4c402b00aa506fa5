/*
 * The host of a machine that is not enrolled. chock starts one for each session, and one for each
 * other request that needs the key. It has no network, and writes only in its own directory.
 *
 * usage: chock-local-host DIRECTORY PID, where PID is the session process that it records, or 0.
 */
#include "agentd/host/recorder/confinement.h"
#include "agentd/host/recorder/seal_requests.h"
#include "agentd/host/recorder/session_requests.h"
#include "agentd/protocol/host_messages.h"
#include "agentd/state/host_place.h"
#include "agentd/state/programs.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile sig_atomic_t session;

/* Asked to stop, the host passes that on and stays to seal. */
static void pass_signal_on(int number)
{
    int saved = errno;
    if (session > 0) {
        kill(session, number);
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
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The file only spares clients the start of a host, so a directory that is read-only will do. */
static void store_public_key(const char *directory, const char *key_path,
                             const struct signer *signer)
{
    AUTO_FREE char *path = path_join(directory, HOST_PUBLIC_KEY_FILE);
    AUTO_FREE char *pem = public_key_to_pem(signer_public_key(signer));
    struct stat key;
    if (!host_public_key_is_current(directory) && stat(key_path, &key) == 0 &&
        file_replace(path, pem, strlen(pem), 0600, &(struct error){0}) == 0) {
        utimensat(AT_FDCWD, path, (struct timespec[]){key.st_ctim, key.st_ctim}, 0);
    }
}

static int answer(const struct recorder_device *device, struct error *error)
{
    AUTO_MESSAGE struct message request = {0};
    if (channel_receive(HOST_CHANNEL_FD, HOST_MESSAGE_LIMIT, &request, error) < 0) {
        return -1;
    }
    if (!text_equal(request.type, HOST_PUBLIC_KEY)) {
        return seal_requests_answer(HOST_CHANNEL_FD, device, &request, error);
    }
    AUTO_FREE char *pem = public_key_to_pem(signer_public_key(device->signer));
    AUTO_JSON cJSON *done = message_body(HOST_DONE);
    json_set_string(done, "key", pem);
    return channel_send(HOST_CHANNEL_FD, done, error);
}

/* Returns -1 only for a failure that the other end has yet to hear of. */
static int serve(const char *directory, struct error *error)
{
    AUTO_FREE char *key_path = path_join(directory, HOST_KEY);
    AUTO_SIGNER struct signer *signer = NULL;
    AUTO_SESSION_INFO struct session_info info = {0};
    host_describe_user(directory, geteuid(), &info);
    if (directory_make(directory, 0700, error) < 0 ||
        signer_load_or_create(key_path, &signer, error) < 0) {
        return -1;
    }
    store_public_key(directory, key_path, signer);
    if (host_confine(directory, false, session, error) < 0) {
        return -1;
    }
    char id[SHA256_HEX_SIZE];
    public_key_fingerprint(signer_public_key(signer), id);
    const struct recorder_device device = {
        .directory = directory, .signer = signer, .id = id, .custody = "user"};
    if (session == 0) {
        return answer(&device, error);
    }
    recorder_serve(HOST_CHANNEL_FD, &device, &info, error);
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t pid = 0;
    if (argc != 3 || !text_parse_unsigned(argv[2], INT_MAX, &pid)) {
        output_init("chock-local-host");
        output_error("only chock starts this program");
        return EXIT_FAILURE;
    }
    session = (pid_t)pid;
    programs_inherit();
    handle_signals();
    struct error error = {0};
    if (serve(argv[1], &error) < 0) {
        channel_send_error(HOST_CHANNEL_FD, &error);
    }
    close(HOST_CHANNEL_FD);
    if (session > 0) {
        process_wait(session);
    }
    return error_is_set(&error) ? EXIT_FAILURE : EXIT_SUCCESS;
}
