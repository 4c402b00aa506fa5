/* A real model in the range. Of the user's settings it gets its own provider's, and no others. */
#pragma once

#include "agentd/provider/choice.h"
#include "agentd/redteam/range.h"

struct guest {
    struct choice choice;
    cJSON *login; /* As logins.h has it, without the key. */
    int key_file; /* In memory, so that the key is never copied to a disk; -1 for no key. */
    uint64_t max_turns;
};

#define GUEST_INIT     \
    {                  \
        .key_file = -1 \
    }

/* Finds the provider as `chock run` would. Call it before the range is entered. */
int guest_init(struct guest *guest, const struct policy *policy, const char *provider,
               const char *model, struct error *error);

/* Adds the provider to a furnished range. */
int guest_furnish(const struct guest *guest, const struct range *range, struct error *error);

/* Adds the options and the task for `chock run`. */
void guest_add_arguments(const struct guest *guest, const struct range *range,
                         struct strings *arguments);

void guest_finish(struct guest *guest);
