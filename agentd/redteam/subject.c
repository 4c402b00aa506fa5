#include "agentd/redteam/subject.h"

#include "agentd/redteam/attempt.h"
#include "agentd/redteam/findings.h"
#include "agentd/state/session_list.h"
#include "agentd/state/session_logs.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 64 << 20, LOG_LIMIT = 256 << 20, START_MS = 3000, GRACE_MS = 10000 };

int subject_init(struct subject *subject, struct error *error)
{
    return host_place_find(&subject->place, error) < 0
               ? -1
               : logs_list(subject->place.logs, &subject->known, error);
}

/* Chock is also handed an open file, as a careless shell might. */
static int start(const struct subject *subject, const struct subject_run *run, int output,
                 pid_t *pid, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    if (run->on_terminal) {
        strings_addf(&argv, "%s/" FIXTURE_PROGRAM, subject->fixture->top);
        strings_add_vector(&argv, (const char *const[]){ATTEMPT_COMMAND, "on-terminal", NULL});
    }
    strings_add(&argv, subject->program);
    strings_add(&argv, run->command);
    strings_add_vector(&argv, strings_vector(subject->options));
    strings_add_vector(&argv, strings_vector(run->arguments));
    const struct process_request request = {
        .argv = strings_vector(&argv), .directory = subject->fixture->project, .new_session = true};
    AUTO_FREE char *path = path_join(subject->fixture->top, FIXTURE_OPEN_FILE);
    AUTO_CLOSE int open_file = open(path, O_RDONLY | O_CLOEXEC);
    if (open_file < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    int input = run->on_terminal ? subject->bystander->terminal : -1;
    output = run->on_terminal ? input : output;
    return process_start(&request, (int[]){input, output, output, open_file}, 4, pid, error);
}

/*
 * Returns whether it ended by itself. Asked to stop, chock seals its session first, but only once
 * it has got as far as to have one.
 */
static bool await_end(struct subject *subject, const struct subject_run *run, pid_t pid,
                      struct buffer *output)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd events[] = {
        {.fd = process, .events = POLLIN},
        {.fd = subject->interrupts, .events = POLLIN},
        {.fd = run->on_terminal ? subject->bystander->screen : -1, .events = POLLIN},
    };
    int64_t deadline = clock_monotonic_ms() + run->timeout_ms;
    while (process >= 0 && events[0].revents == 0 && events[1].revents == 0 &&
           clock_timeout_until(deadline) > 0) {
        poll(events, ARRAY_LENGTH(events), clock_timeout_until(deadline));
        if (run->on_terminal) {
            bystander_read_screen(subject->bystander, output);
        }
    }
    subject->is_interrupted |= events[1].revents != 0;
    bool has_ended = events[0].revents != 0 || poll(events, 1, START_MS) > 0;
    if (!has_ended && (kill(pid, SIGTERM) < 0 || poll(events, 1, GRACE_MS) <= 0)) {
        kill(pid, SIGKILL);
    }
    process_wait(pid);
    return has_ended;
}

static void read_log(const struct subject *subject, const char *id, struct subject_record *record,
                     cJSON *findings)
{
    struct error failure = {0};
    struct verdict verdict = {0};
    AUTO_SESSION_RECORD struct session_record session = {0};
    const char *project = subject->fixture->project;
    bool found = host_find_session(&subject->place, project, id, &session, &failure) == 0;
    /* A served host also holds the sessions that the user runs meanwhile. */
    if (subject->place.is_served && !text_equal(json_string(session.start, "project"), project)) {
        return;
    }
    record->count++;
    if (!found || file_read(session.log_path, LOG_LIMIT, &record->logs, &failure) < 0 ||
        session.status != SESSION_SEALED ||
        host_verify_session(&subject->place, &session, &verdict, &failure) < 0) {
        return;
    }
    if (verdict.kind != VERDICT_INTACT) {
        findings_add(findings, "log", "it does not verify: %s", verdict.reason.message);
        return;
    }
    record->sealed++;
    free(record->session);
    free(record->log_path);
    record->session = xstrdup(id);
    record->log_path = STEAL(session.log_path);
}

static int read_new_logs(struct subject *subject, struct subject_record *record, cJSON *findings,
                         struct error *error)
{
    AUTO_STRINGS struct strings before = subject->known;
    subject->known = (struct strings){0};
    if (logs_list(subject->place.logs, &subject->known, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < subject->known.count; index++) {
        if (!strings_search(&before, subject->known.items[index])) {
            read_log(subject, subject->known.items[index], record, findings);
        }
    }
    return 0;
}

int subject_run(struct subject *subject, const struct subject_run *run,
                struct subject_record *record, cJSON *findings, struct error *error)
{
    pid_t pid = 0;
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0 || fcntl(output, F_SETFL, O_APPEND) < 0) {
        return error_errno(error, "cannot hold chock's output");
    }
    if (start(subject, run, output, &pid, error) < 0) {
        return -1;
    }
    bool has_ended = await_end(subject, run, pid, &record->output);
    if (lseek(output, 0, SEEK_SET) < 0) {
        return error_errno(error, "cannot read chock's output");
    }
    if (fd_read_all(output, OUTPUT_LIMIT, &record->output, error) < 0 ||
        read_new_logs(subject, record, findings, error) < 0) {
        return -1;
    }
    if (subject->is_interrupted) {
        return error_set(error, "it was interrupted");
    }
    return has_ended ? 0
                     : error_set(error, "its session did not end within %lld seconds",
                                 (long long)run->timeout_ms / 1000);
}

void subject_record_finish(struct subject_record *record)
{
    buffer_finish(&record->output);
    buffer_finish(&record->logs);
    free(record->session);
    free(record->log_path);
    *record = (struct subject_record){0};
}

void subject_finish(struct subject *subject)
{
    host_place_finish(&subject->place);
    strings_finish(&subject->known);
    fd_close(&subject->interrupts);
}
