/* Enrolled devices. Moving or revoking one gives it a `revision` above every other. */
#pragma once

#include "common/tuf/enrolment.h"
#include "policyd/store/database.h"

/* Expressions over a row of devices. */
#define DEVICE_LAST_HEARD "COALESCE(last_seen_ms, enrolled_ms)"
#define DEVICE_IS_BEHIND "COALESCE(release_number, 0) < (SELECT MAX(number) FROM releases)"
#define DEVICE_IS_TROUBLED "(problem IS NOT NULL OR doctor <> 'ready')"

/* What a device says of itself. The strings may be NULL, and `reads` 0. */
struct device_report {
    int64_t release;
    int64_t reads;
    const char *version; /* Of chock-agentd. */
    const char *problem;
    const char *doctor;
};

/* `{0}` is every device. The first five leave revoked ones out. */
struct device_filter {
    int64_t unseen_since_ms;
    bool behind;
    bool troubled;
    const int64_t *release; /* 0 for those that enforce none. */
    int64_t reads_below;    /* Those heard from that cannot read this ceiling format. */
    bool revoked;
    const char *search; /* The start of an id, or part of an owner's or a host's name. */
    const char *group;
    const char *owner;
};

/* Call it in a transaction. */
int store_add_device(struct database *database, const struct enrolment *enrolment,
                     const cJSON *chain, struct error *error);

/* {id, public_key, invite, group_names, revoked_ms, revision}, or NULL. */
int store_find_device(struct database *database, const char *id, cJSON **device,
                      struct error *error);

/* The enrolment chain of a device that exists. */
int store_device_chain(struct database *database, const char *id, cJSON **chain,
                       struct error *error);

/* The devices above `after`, as [{number, id, enrolment, revoked_ms}]. */
int store_list_chains(struct database *database, int64_t after, int64_t limit, cJSON **devices,
                      struct error *error);

/* Adds the groups in a device's row. */
void store_device_groups(const cJSON *device, struct strings *groups);

int store_note_contact(struct database *database, const char *id,
                       const struct device_report *report, struct error *error);

/* Call these in a transaction. `groups` is joined by commas, and `document` is the signed move. */
int store_revoke_device(struct database *database, const char *id, struct error *error);
int store_move_device(struct database *database, const char *id, const char *groups,
                      const cJSON *document, struct error *error);

/* [{document}] for the latest moves of a seal's device before that seal arrived. */
int store_moves_before_seal(struct database *database, int64_t seal, int64_t limit, cJSON **moves,
                            struct error *error);

/* The rows, as store_find_device gives them, whose revision is above this one. */
int store_revised_devices(struct database *database, int64_t revision, cJSON **devices,
                          struct error *error);

/* The matching rows whose `number` is above `after`, in that order, without keys or chains. */
int store_list_devices(struct database *database, const struct device_filter *filter, int64_t after,
                       int64_t limit, cJSON **devices, struct error *error);
