/* Reading the repository, and adding a release that people have signed. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/repository. */
int handle_repository(struct request *request, struct error *error);

/* GET /v1/releases, the history, and GET /v1/release, the files of one. */
int handle_releases(struct request *request, struct error *error);
int handle_release(struct request *request, struct error *error);

/*
 * POST /v1/releases: adds new roots, a release or both, as one act. It succeeds only if the release
 * that the publisher saw is still the latest.
 */
int handle_publish(struct request *request, struct error *error);
