/* Invites, and the devices that used them. */
#pragma once

#include "common/tuf/enrolment.h"
#include "policyd/store/database.h"

/* Adding an invite again changes nothing. `digest` is that of tuf_document_digest. */
int store_add_invite(struct database *database, const char *id, const char *digest,
                     const cJSON *document, const char *creator, struct error *error);

/* {sha256, used}, or NULL. */
int store_find_invite(struct database *database, const char *id, cJSON **invite,
                      struct error *error);

/* Call it in a transaction. */
int store_add_device(struct database *database, const struct enrolment *enrolment,
                     const cJSON *chain, struct error *error);

/* {id, public_key, invite, group_names}, or NULL. */
int store_find_device(struct database *database, const char *id, cJSON **device,
                      struct error *error);

/* The enrolment chain of a device that exists. */
int store_device_chain(struct database *database, const char *id, cJSON **chain,
                       struct error *error);

/* Adds the groups in a device's row. */
void store_device_groups(const cJSON *device, struct strings *groups);

/* Records what a device says that it enforces. `agent` and `problem` may be NULL. */
int store_note_contact(struct database *database, const char *id, int64_t release,
                       const char *agent, const char *problem, struct error *error);

/* The rows whose `number` is above `after`, in that order, without keys or chains. */
int store_list_devices(struct database *database, int64_t after, int64_t limit, cJSON **devices,
                       struct error *error);
