/*
 * What a release does to devices that read an older format of ceiling. Each device reports the
 * newest format that it reads, and a table here says which format brought each field and spelling.
 */
#pragma once

#include "common/http/api.h"
#include "common/tuf/ceilings.h"

/* Warns of each thing in a ceiling that some released version refuses or reads in another way. */
void older_devices_describe(const struct tuf_ceiling *ceiling);

/*
 * Warns if these ceilings would stop a device in these groups, or bind it less than they say.
 * `device` is an item of /v1/devices.
 */
void older_devices_warn_of_one(const struct tuf_ceilings *ceilings, const cJSON *device,
                               const struct strings *groups);

/* Likewise for the whole fleet. Counts in `newly` the devices that `current` did not so affect. */
int older_devices_warn(const struct api *api, const struct tuf_ceilings *current,
                       const struct tuf_ceilings *next, size_t *newly, struct error *error);
