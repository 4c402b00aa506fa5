/* What the name of an untracked file says about the credentials in it. No I/O. */
#pragma once

#include <stdbool.h>

enum credential_name {
    NAME_OF_BUILD_OUTPUT, /* Or of a picture or an archive: not worth reading. */
    NAME_OF_ANYTHING,     /* Only its content can tell. */
    NAME_OF_KEY,          /* A credential, unless its content is a public key or a certificate. */
    NAME_OF_SETTINGS,     /* A package manager's: see package_settings.h. */
    NAME_OF_CREDENTIALS,
};

/* `among_credentials` says that it lies in a directory for them, such as .aws. */
enum credential_name credential_name_of(const char *path, bool among_credentials);

/* Whether a directory of this name is one for credentials. */
bool credential_directory_is_named(const char *name, bool is_ignored);

/* As credential_name_of, for a file of which only the path is known. */
enum credential_name credential_name_in_tree(const char *path);
