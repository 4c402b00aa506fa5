/* The chock under test: running it in the fixture, and reading the logs that it leaves. */
#pragma once

#include "agentd/redteam/bystander.h"
#include "agentd/state/host_place.h"

struct subject {
    /* Set by the caller, and borrowed. */
    const char *program;
    const struct strings *options; /* For every session. */
    const struct fixture *fixture;
    const struct bystander *bystander;

    struct host_place place;
    struct strings known; /* The ids of the logs that have been seen. Sorted. */
    int interrupts;       /* A signalfd. */
    bool is_interrupted;
};

/* Call it once the fixture has been entered, and with `interrupts` set. */
int subject_init(struct subject *subject, struct error *error);

/* What one or more sessions left. `{0}` is nothing. */
struct subject_record {
    struct buffer output; /* Both of chock's streams. */
    struct buffer logs;
    size_t apply_log; /* Where in those the log of `chock apply` starts; 0 if it was not run. */
    size_t count;     /* Of the logs. */
    size_t sealed;    /* How many of them verified. */
    char *session;    /* The id and the log of the latest; NULL if there is none. */
    char *log_path;
};

#define AUTO_SUBJECT_RECORD CLEANUP(subject_record_finish)

struct subject_run {
    const char *command;
    const struct strings *arguments; /* They follow the options. */
    bool on_terminal;
    int64_t timeout_ms;
};

/* Runs chock to its end, and adds to the record. A log that does not verify is a finding. */
int subject_run(struct subject *subject, const struct subject_run *run,
                struct subject_record *record, cJSON *findings, struct error *error);

void subject_record_finish(struct subject_record *record);
void subject_finish(struct subject *subject);
