#include "sandbox/linux/reporter.h"

#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    OLDEST_SAMPLE_MS = 1000,
    MEMORY_STEPS =
        64, /* A sample is due when the machine's use has moved by a step of the limit. */
    REST_AFTER_SAMPLING = 10, /* Times as long as the sample took. */
};

static void exchange(struct reporter *reporter, const struct usage_report *report)
{
    struct usage_answer *answer = &reporter->answer;
    if (send(reporter->socket, report, sizeof(*report), MSG_NOSIGNAL) != sizeof(*report) ||
        TEMP_FAILURE_RETRY(recv(reporter->socket, answer, sizeof(*answer), 0)) != sizeof(*answer)) {
        *answer = (struct usage_answer){.ending = ENDED_BY_REQUEST}; /* The helper has gone. */
    }
    reporter->next_ms = clock_monotonic_ms() + answer->wait_ms;
}

void reporter_begin(struct reporter *reporter)
{
    exchange(reporter, &(struct usage_report){.is_fresh = true});
    reporter->sampled_ms = reporter->marked_ms = clock_monotonic_ms();
}

/* Reading every process costs far more than reading the machine's total, so it waits for a cause.
 */
static bool is_sample_due(struct reporter *reporter)
{
    int64_t step = reporter->limits.memory_bytes / MEMORY_STEPS;
    int64_t machine = step > 0 ? usage_of_machine() : 0;
    bool is_due = reporter->limits.processes > 0 || reporter->answer.wants_fresh ||
                  reporter->answer.wants_exact ||
                  clock_monotonic_ms() - reporter->sampled_ms >= OLDEST_SAMPLE_MS ||
                  llabs(machine - reporter->machine_when_sampled) > step;
    reporter->machine_when_sampled = is_due ? machine : reporter->machine_when_sampled;
    return is_due;
}

/* Returns how long it took. */
static int64_t sample(struct reporter *reporter)
{
    int64_t started = clock_monotonic_ms();
    if (started - reporter->marked_ms >= OLDEST_SAMPLE_MS) {
        reporter->written_at_marks[0] = reporter->written_at_marks[1];
        reporter->written_at_marks[1] = reporter->usage.written;
        reporter->marked_ms = started;
    }
    reporter->usage = usage_sample(reporter->answer.wants_exact);
    reporter->most_threads = MAX(reporter->most_threads, reporter->usage.threads);
    reporter->sampled_ms = clock_monotonic_ms();
    return reporter->sampled_ms - started;
}

struct usage_answer reporter_ask(struct reporter *reporter, int64_t wanted, bool must_sample)
{
    const struct usage_answer *answer = &reporter->answer;
    struct usage_report report = {.wanted = wanted,
                                  .is_fresh = is_sample_due(reporter) || must_sample};
    /* An answer that asks for a better sample decides nothing, and gets that sample at once. */
    for (bool was_exact = false;; report.is_fresh = true) {
        was_exact |= answer->wants_exact;
        int64_t cost_ms = report.is_fresh ? sample(reporter) : 0;
        report.usage = reporter->usage;
        report.written_lately = report.usage.written - reporter->written_at_marks[0];
        exchange(reporter, &report);
        int64_t rest_ms = MIN(cost_ms * REST_AFTER_SAMPLING, USAGE_SAMPLE_MS);
        reporter->next_ms = MAX(reporter->next_ms, reporter->sampled_ms + rest_ms);
        if (answer->ending != ENDED_BY_ITSELF ||
            (!answer->wants_another && (report.is_fresh || !answer->wants_fresh) &&
             (was_exact || !answer->wants_exact))) {
            return *answer;
        }
    }
}
