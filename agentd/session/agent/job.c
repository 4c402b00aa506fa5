#include "agentd/session/agent/job.h"

#include "agentd/session/agent/excerpt.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/redact.h"
#include "common/base/text.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CANCEL_CHECK_MS = 50,
    STOP_GRACE_MS = 2000,
    FLOOD_BYTES = 256 << 20, /* Unread output beyond this ends the job. */
};

struct job {
    struct strings argv;
    struct sandbox_command command;
    struct call call;
    int output;
    int over; /* An eventfd: every process of the call is gone. */
    pthread_t reader;
    pthread_t waiter;
    bool started;

    pthread_mutex_t lock; /* Over everything below. */
    pthread_cond_t changed;
    struct redactor redactor; /* Before the excerpt, which could cut a secret in two. */
    struct excerpt excerpt;
    bool ended;
    struct error failure;
};

static int open_input(const char *text, struct error *error)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, text, strlen(text), error) < 0 || lseek(fd, 0, SEEK_SET) < 0) {
        return error_errno(error, "cannot hold a call's input");
    }
    return fd_steal(&fd);
}

/* The agent may have removed the directory that the user stands in. The root cannot be removed. */
static int prepare_somewhere(struct job *job, struct error *error)
{
    const struct confinement *confinement = job->call.confinement;
    job->command.directory = confinement->directory;
    if (!text_equal(confinement->directory, confinement->root) &&
        call_prepare(&job->call, &(struct error){0}) == 0) {
        return 0;
    }
    call_finish(&job->call);
    job->command.directory = confinement->root;
    return call_prepare(&job->call, error);
}

int job_prepare(const struct job_request *request, struct job **job, struct error *error)
{
    int ends[2];
    AUTO_CLOSE int input = request->input != NULL ? open_input(request->input, error) : -1;
    if ((request->input != NULL && input < 0) || sandbox_pipe(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int far_end = ends[1];
    AUTO_JOB struct job *made = xmalloc(sizeof(*made));
    *made = (struct job){
        .command = {.argv = &made->argv,
                    .environment = &request->confinement->environment,
                    .builtin = request->builtin_subject != NULL,
                    .network = request->network,
                    .streams = {input, far_end, far_end},
                    .timeout_ms = request->timeout_ms},
        .call = {.oversight = request->oversight,
                 .confinement = request->confinement,
                 .subject = request->builtin_subject,
                 .command = &made->command,
                 .tool = request->tool,
                 .model = request->model,
                 .agent_kind = request->agent_kind},
        .output = ends[0],
        .over = eventfd(0, EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .redactor.secrets = secrets_values(request->confinement->secrets),
        .excerpt.limit = request->output_limit,
    };
    if (made->over < 0) {
        return error_errno(error, "cannot watch a call");
    }
    strings_add_vector(&made->argv, strings_vector(request->argv));
    if (prepare_somewhere(made, error) < 0) {
        return -1;
    }
    *job = STEAL(made);
    return 0;
}

struct call *job_call(struct job *job)
{
    return &job->call;
}

static ssize_t read_some(struct job *job)
{
    char bytes[64 << 10];
    ssize_t count = read(job->output, bytes, sizeof(bytes));
    pthread_mutex_lock(&job->lock);
    AUTO_BUFFER struct buffer shown = {0};
    redactor_add(&job->redactor, bytes, count > 0 ? (size_t)count : 0, &shown);
    excerpt_add(&job->excerpt, buffer_text(&shown), shown.length);
    bool flooded = job->excerpt.total > FLOOD_BYTES;
    pthread_mutex_unlock(&job->lock);
    if (flooded && !job->call.passed_output_limit) {
        job->call.passed_output_limit = true;
        sandbox_call_signal(job->call.sandboxed, SIGKILL);
    }
    return count;
}

/* It does not wait for end of file: the call may have handed its pipe to one that lives on. */
static void *read_output(void *argument)
{
    struct job *job = argument;
    struct pollfd events[] = {{job->output, POLLIN, 0}, {job->over, POLLIN, 0}};
    while (events[1].revents == 0) {
        if (poll(events, ARRAY_LENGTH(events), -1) > 0 && events[0].revents != 0 &&
            read_some(job) == 0) {
            return NULL;
        }
    }
    int left = 0;
    ioctl(job->output, FIONREAD, &left);
    for (ssize_t count = 1; left > 0 && count > 0; left -= (int)count) {
        count = read_some(job);
    }
    return NULL;
}

static void *await_end(void *argument)
{
    struct job *job = argument;
    struct error failure = {0};
    call_wait(&job->call, &failure);
    eventfd_write(job->over, 1);
    pthread_join(job->reader, NULL);
    pthread_mutex_lock(&job->lock);
    AUTO_BUFFER struct buffer rest = {0};
    redactor_flush(&job->redactor, &rest);
    excerpt_add(&job->excerpt, buffer_text(&rest), rest.length);
    job->failure = failure;
    job->ended = true;
    pthread_cond_broadcast(&job->changed);
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

int job_start(struct job *job, const struct permit *permit, struct error *error)
{
    /* The call can open the pipe again and empty it, and then a read must not block. */
    int on = 1;
    if (ioctl(job->output, FIONBIO, &on) < 0) {
        return error_errno(error, "cannot watch a call");
    }
    if (call_start(&job->call, permit, error) < 0) {
        return -1;
    }
    if ((errno = pthread_create(&job->reader, NULL, read_output, job)) != 0) {
        return error_errno(error, "cannot watch a call");
    }
    if ((errno = pthread_create(&job->waiter, NULL, await_end, job)) != 0) {
        error_errno(error, "cannot watch a call");
        eventfd_write(job->over, 1);
        pthread_join(job->reader, NULL);
        return -1;
    }
    job->started = true;
    return 0;
}

static bool ends_within(struct job *job, int64_t wait_ms)
{
    int64_t end = clock_monotonic_ms() + wait_ms;
    struct timespec deadline = {.tv_sec = end / 1000, .tv_nsec = end % 1000 * 1000000};
    pthread_mutex_lock(&job->lock);
    while (!job->ended && clock_timeout_until(end) > 0) {
        pthread_cond_clockwait(&job->changed, &job->lock, CLOCK_MONOTONIC, &deadline);
    }
    bool ended = job->ended;
    pthread_mutex_unlock(&job->lock);
    return ended;
}

int job_wait(struct job *job, int64_t wait_ms, struct error *error)
{
    int64_t end = clock_monotonic_ms() + wait_ms;
    while (!ends_within(job, wait_ms != 0 ? CANCEL_CHECK_MS : 0)) {
        if (client_link_is_cancelled(job->call.oversight.clients)) {
            sandbox_call_signal(job->call.sandboxed, SIGKILL);
        }
        if (wait_ms != JOB_UNTIL_ENDED && clock_timeout_until(end) == 0) {
            return 0;
        }
    }
    if (error_is_set(&job->failure)) {
        *error = job->failure;
        return -1;
    }
    return 1;
}

void job_take_output(struct job *job, struct buffer *out)
{
    pthread_mutex_lock(&job->lock);
    excerpt_take(&job->excerpt, out);
    pthread_mutex_unlock(&job->lock);
}

int job_stop(struct job *job, struct error *error)
{
    sandbox_call_signal(job->call.sandboxed, SIGTERM);
    if (!ends_within(job, STOP_GRACE_MS)) {
        sandbox_call_signal(job->call.sandboxed, SIGKILL);
    }
    return job_wait(job, JOB_UNTIL_ENDED, error);
}

void job_release(struct job **job)
{
    AUTO_FREE struct job *released = STEAL(*job);
    if (released == NULL) {
        return;
    }
    if (released->started) {
        sandbox_call_signal(released->call.sandboxed, SIGKILL);
        pthread_join(released->waiter, NULL);
    }
    call_finish(&released->call);
    fd_close(&released->output);
    fd_close(&released->over);
    excerpt_finish(&released->excerpt);
    strings_finish(&released->argv);
}
