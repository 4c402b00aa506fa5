/* Turning a token, or a one-time link made with one, into the console's cookie. */
#pragma once

#include "policyd/http/request.h"

/* POST /v1/console/links, /v1/console/sign-in and /v1/console/sign-out. */
int handle_console_link(struct request *request, struct error *error);
int handle_sign_in(struct request *request, struct error *error);
int handle_sign_out(struct request *request, struct error *error);

/* GET /v1/console/viewer: who is signed in, and to which organisation. */
int handle_viewer(struct request *request, struct error *error);
