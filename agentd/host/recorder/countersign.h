/* Adding a card's signature to a seal that exists. The signed statement does not change. */
#pragma once

#include "agentd/host/recorder/device.h"

/* `offered` is an envelope with the card's signature. The seal is stored and shipped again. */
int recorder_countersign(const struct recorder_device *device, const char *session,
                         const char *offered, struct error *error);
