/*
 * A package manager's settings, such as .npmrc, without their credentials. Hiding such a file whole
 * would send the tool to its public registry for the company's private packages.
 */
#pragma once

#include "common/base/buffer.h"

enum { PACKAGE_SETTINGS_MOST_BYTES = 64 << 10 };

bool package_settings_are_named(const char *path);

/*
 * Appends the text of the file at `path`, which has LF line ends, without credentials and without
 * any line that is not understood. Returns whether it left anything out.
 */
bool package_settings_filter(const char *path, const char *text, struct buffer *out);

/* Reads a file, and gives only what says where a registry is. With none, "" or an empty element. */
NEVER_NULL char *package_settings_read_registries(const char *path);

/*
 * Appends text in which each URL has lost its user, password and query, and any name in its path
 * that looks like a token. Returns whether it left anything out.
 */
bool package_settings_clean_urls(const char *text, struct buffer *out);
