/* Reading the log. A caller believes none of it without a checkpoint's signature. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/log: the checkpoint, and the proof that the log has only grown since a given size. */
int handle_log(struct request *request, struct error *error);

/* GET /v1/log/entries: a page of entries, each with the record that it is about. */
int handle_log_entries(struct request *request, struct error *error);

/* GET /v1/log/receipt: the receipt of any entry. */
int handle_log_receipt(struct request *request, struct error *error);
