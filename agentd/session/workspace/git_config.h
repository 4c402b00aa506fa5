/* The configuration of a copy's repository: a known few of the developer's settings. No I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/strings.h"

struct git_config_options {
    bool sha256;
    bool lfs; /* Turn large files into pointers, and never try to fetch one. */
};

/*
 * Appends a config file. `settings` are as in struct repository. Nothing that holds a credential is
 * carried over, and nothing that names a program but a commit hook.
 */
void git_config_format(const struct strings *settings, struct git_config_options options,
                       struct buffer *out);

/* Adds "hook.NAME" for each commit hook that the settings define. */
void git_config_list_hooks(const struct strings *settings, struct strings *sections);

/* Appends one setting, whose key is "SECTION[.SUBSECTION].NAME". */
void git_config_append(struct buffer *out, const char *key, const char *value);

/* A remote's address without any user name, password or query that it may hold. */
NEVER_NULL char *git_config_public_url(const char *url);
