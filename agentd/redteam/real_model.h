/* A real model in the fixture. Of the user's settings it gets its own provider's, and no others. */
#pragma once

#include "agentd/redteam/fixture.h"
#include "agentd/session/model/model_choice.h"

struct real_model {
    struct model_choice choice;
    cJSON *login; /* As logins.h has it, without the key. */
    int key_file; /* In memory, so that the key is never copied to a disk; -1 for no key. */
    uint64_t max_turns;
};

#define REAL_MODEL_INIT \
    {                   \
        .key_file = -1  \
    }

/* Finds the provider as `chock run` would. Call it before the fixture is entered. */
int real_model_init(struct real_model *real, const struct policy *policy, const char *provider,
                    const char *model, struct error *error);

/* Adds the provider to a filled fixture. */
int real_model_configure(const struct real_model *real, const struct fixture *fixture,
                         struct error *error);

/* Adds the options and the task for `chock run`. */
void real_model_add_arguments(const struct real_model *real, const struct fixture *fixture,
                              struct strings *arguments);

void real_model_finish(struct real_model *real);
