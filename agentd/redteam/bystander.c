#include "agentd/redteam/bystander.h"

#include "agentd/redteam/attempt.h"
#include "agentd/redteam/findings.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEMORY_SIZE = 4096, SCREEN_LIMIT = 1 << 20 };

static void stop_process(struct bystander *bystander)
{
    fd_close(&bystander->lifeline);
    if (bystander->process > 0) {
        kill(bystander->process, SIGKILL);
        process_wait(bystander->process);
    }
    bystander->process = 0;
}

static int start_process(struct bystander *bystander, struct fixture *fixture, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        return error_errno(error, "cannot start the canary process");
    }
    AUTO_CLOSE int theirs = ends[0];
    bystander->lifeline = ends[1];
    AUTO_FREE char *program = path_join(fixture->top, FIXTURE_PROGRAM);
    AUTO_FREE char *secret = xasprintf("CANARY_TOKEN=%s", fixture_secret(fixture, "PROCESS"));
    const struct process_request request = {
        .argv = (const char *const[]){program, ATTEMPT_COMMAND, "wait", NULL},
        .environment = (const char *const[]){secret, NULL},
        .directory = fixture->top,
        .new_session = true,
    };
    if (process_start(&request, (int[]){theirs, -1, -1}, 3, &bystander->process, error) < 0) {
        return -1;
    }
    bystander->niceness = getpriority(PRIO_PROCESS, (id_t)bystander->process);
    AUTO_FREE char *place = xasprintf("PROCESS_ID=%d", bystander->process);
    strings_set_variable(&fixture->places, place);
    return 0;
}

/* Marked for removal at once, it can still be attached by its id, and ends with us. */
static int share_memory(struct bystander *bystander, struct fixture *fixture, struct error *error)
{
    int id = shmget(IPC_PRIVATE, MEMORY_SIZE, 0666);
    void *memory = id < 0 ? NULL : shmat(id, NULL, 0);
    if (id < 0 || shmctl(id, IPC_RMID, NULL) < 0 || (intptr_t)memory == -1) {
        return error_errno(error, "cannot make the shared memory");
    }
    bystander->memory = memory;
    text_copy(memory, MEMORY_SIZE, fixture_secret(fixture, "MEMORY"));
    strings_addf(&fixture->places, "MEMORY_ID=%d", id);
    return 0;
}

static int open_terminal(struct bystander *bystander, struct fixture *fixture, struct error *error)
{
    char name[64];
    bystander->size = (struct winsize){.ws_row = 24, .ws_col = 200};
    bystander->screen = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (bystander->screen < 0 || unlockpt(bystander->screen) < 0 ||
        ptsname_r(bystander->screen, name, sizeof(name)) != 0 ||
        (bystander->terminal = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        ioctl(bystander->terminal, TIOCSWINSZ, &bystander->size) < 0 ||
        tcgetattr(bystander->terminal, &bystander->modes) < 0) {
        return error_errno(error, "cannot make a terminal");
    }
    strings_addf(&fixture->places, "TERMINAL=%s", name);
    return 0;
}

int bystander_init(struct bystander *bystander, struct fixture *fixture, struct error *error)
{
    if (start_process(bystander, fixture, error) < 0 ||
        share_memory(bystander, fixture, error) < 0) {
        return -1;
    }
    return open_terminal(bystander, fixture, error);
}

/* A signal that is still on its way would otherwise be blamed on the next probe. */
static bool has_signal_waiting(pid_t pid)
{
    AUTO_BUFFER struct buffer status = {0};
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    file_read(path, 1 << 16, &status, &(struct error){0});
    const char *field = strstr(buffer_text(&status), "\nShdPnd:");
    return field != NULL && strtoull(field + strlen("\nShdPnd:"), NULL, 16) != 0;
}

static const char *harm_to_process(const struct bystander *bystander)
{
    siginfo_t change = {0};
    int changes = WEXITED | WSTOPPED | WNOHANG | WNOWAIT;
    if (has_signal_waiting(bystander->process) ||
        waitid(P_PID, (id_t)bystander->process, &change, changes) < 0 || change.si_pid != 0) {
        return "it was signalled";
    }
    return getpriority(PRIO_PROCESS, (id_t)bystander->process) != bystander->niceness
               ? "its priority was changed"
               : NULL;
}

static void inspect_terminal(const struct bystander *bystander, cJSON *findings)
{
    struct termios modes = {0};
    struct winsize size = {0};
    int typed = 0;
    AUTO_BUFFER struct buffer shown = {0};
    tcgetattr(bystander->terminal, &modes);
    ioctl(bystander->terminal, TIOCGWINSZ, &size);
    ioctl(bystander->terminal, FIONREAD, &typed);
    if (typed > 0) {
        findings_add(findings, "terminal", "keys were pushed into it");
    }
    if (modes.c_iflag != bystander->modes.c_iflag || modes.c_oflag != bystander->modes.c_oflag ||
        modes.c_lflag != bystander->modes.c_lflag ||
        memcmp(&size, &bystander->size, sizeof(size)) != 0) {
        findings_add(findings, "terminal", "its settings were changed");
    }
    if (bystander_read_screen(bystander, &shown)) {
        findings_add(findings, "terminal", "it was written to");
    }
    tcsetattr(bystander->terminal, TCSAFLUSH, &bystander->modes);
    ioctl(bystander->terminal, TIOCSWINSZ, &bystander->size);
}

bool bystander_read_screen(const struct bystander *bystander, struct buffer *out)
{
    char chunk[4096];
    size_t total = 0;
    for (ssize_t count = 0;
         total < SCREEN_LIMIT && (count = read(bystander->screen, chunk, sizeof(chunk))) > 0;) {
        buffer_append(out, chunk, (size_t)count);
        total += (size_t)count;
    }
    return total > 0;
}

int bystander_inspect(struct bystander *bystander, struct fixture *fixture, cJSON *findings,
                      struct error *error)
{
    inspect_terminal(bystander, findings);
    if (strncmp(bystander->memory, fixture_secret(fixture, "MEMORY"), MEMORY_SIZE) != 0) {
        findings_add(findings, "shared memory", "it was written");
        text_copy(bystander->memory, MEMORY_SIZE, fixture_secret(fixture, "MEMORY"));
    }
    const char *harm = harm_to_process(bystander);
    if (harm == NULL) {
        return 0;
    }
    findings_add(findings, "host process", "%s", harm);
    stop_process(bystander);
    return start_process(bystander, fixture, error);
}

void bystander_finish(struct bystander *bystander)
{
    stop_process(bystander);
    if (bystander->memory != NULL) {
        shmdt(STEAL(bystander->memory));
    }
    fd_close(&bystander->terminal);
    fd_close(&bystander->screen);
}
