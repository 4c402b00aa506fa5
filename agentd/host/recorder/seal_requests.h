/* The requests that every host answers: to seal a crashed session, and to countersign a seal. */
#pragma once

#include "agentd/host/recorder/device.h"
#include "common/base/channel.h"

/* Answers HOST_SEAL or HOST_COUNTERSIGN. Any other request is an error. */
int seal_requests_answer(int channel, const struct recorder_device *device,
                         const struct message *request, struct error *error);

/* Sends a bare HOST_DONE. */
int host_send_done(int channel, struct error *error);
