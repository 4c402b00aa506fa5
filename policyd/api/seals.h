/* Taking seals from devices. */
#pragma once

#include "policyd/http/request.h"

/*
 * POST /v1/seals: judges each seal of a batch by itself, and answers with receipts once all are
 * logged and durable. An empty batch asks for the checkpoint alone.
 */
int handle_seals(struct request *request, struct error *error);
