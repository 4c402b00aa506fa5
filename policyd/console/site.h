/* The console's own files, from web/. They are the same for everyone, and hold no data. */
#pragma once

#include "policyd/http/request.h"

struct site_file {
    const char *name; /* Below web/. A NULL name ends the table. */
    const char *content;
};

/* Written by the script `embed` at build time. */
extern const struct site_file site_files[];

/* Answers a GET or HEAD of / or of anything under /console, and says whether it did. */
bool site_serve(struct request *request);
