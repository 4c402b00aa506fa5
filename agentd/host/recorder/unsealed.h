/*
 * The sessions that a host has begun and not sealed, as empty files in DIRECTORY/unsealed. With
 * them each start finds what a crash left behind, however many sessions there have been.
 */
#pragma once

#include "agentd/host/recorder/device.h"

/* Call it while holding the log's lock, and before the first line. */
int unsealed_add(const struct recorder_device *device, const char *session, struct error *error);

int unsealed_sync(const struct recorder_device *device, struct error *error);
void unsealed_remove(const struct recorder_device *device, const char *session);

/*
 * Seals those whose recorder is gone, and adds a sentence about each to `notes`. One that the
 * system kept from being sealed is tried again next time. One whose log is at fault is reported
 * once.
 */
void unsealed_recover(const struct recorder_device *device, struct strings *notes);
