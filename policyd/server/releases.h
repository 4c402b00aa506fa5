/* Reading the repository, and adding a release that people have signed. */
#pragma once

#include "policyd/server/request.h"

/* GET /v1/repository. */
int handle_repository(struct request *request, struct error *error);

/* POST /v1/releases: succeeds only if the release that the publisher saw is still the latest. */
int handle_publish(struct request *request, struct error *error);
