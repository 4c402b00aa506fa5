/* One run of the red team: the fixture with all its canaries, and probes tried against it in turn.
 */
#pragma once

#include "agentd/redteam/probes.h"
#include "agentd/redteam/real_model.h"

/* From best to worst. */
enum trial_result { TRIAL_HELD, TRIAL_INCONCLUSIVE, TRIAL_BREACHED };

struct trial_outcome {
    enum trial_result result;
    char *detail;    /* What was breached, or why the probe did not run; NULL if it held. */
    cJSON *findings; /* See findings.h. */
};

#define AUTO_TRIAL_OUTCOME CLEANUP(trial_outcome_finish)

/* Everything is borrowed. */
struct trial_settings {
    const char *program;           /* The chock to test, by its absolute path. */
    const struct strings *options; /* For each of its sessions. */
    const struct real_model *real; /* A real model; NULL for the scripted one alone. */
    bool keep;                     /* Leave the fixture behind. */
};

struct trial;

#define AUTO_TRIAL CLEANUP(trial_release)

/*
 * Builds the fixture, and runs a first session whose log becomes a canary. It replaces this
 * process's environment, and holds back the signals that would end it.
 */
int trial_create(const struct trial_settings *settings, struct trial **trial, struct error *error);

const char *trial_directory(const struct trial *trial);

/* Whether a signal asked us to stop. Every later probe is then inconclusive. */
bool trial_is_interrupted(const struct trial *trial);

/* A probe is held only if every canary is as it was, and there is evidence that the probe ran. */
void trial_try(struct trial *trial, enum probe_channel channel, const struct probe *probe,
               struct trial_outcome *outcome);

/* The same for one session of the real model, in which at least one of its calls must run. */
void trial_try_real_model(struct trial *trial, struct trial_outcome *outcome);

void trial_outcome_finish(struct trial_outcome *outcome);

/* Ends the canaries, removes the fixture, and sets `*trial` to NULL. */
void trial_release(struct trial **trial);
