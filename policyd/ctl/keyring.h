/*
 * The signing keys within a command's reach: those given with --key, and ROLE.pem in the profile's
 * directory. A key that is being rotated in waits there as ROLE.next.pem.
 */
#pragma once

#include "common/cli/command.h"
#include "common/tuf/client.h"

#define KEYRING_ENROLMENT "enrolment"

/* clang-format off */
#define KEYRING_PASSPHRASE_OPTION \
    {.name = "passphrase-file", .value = "FILE", .help = "a key's passphrase, in place of a prompt"}
#define KEYRING_OPTIONS \
    {.name = "key", .value = "FILE", .help = "sign with this key", .repeats = true}, \
    KEYRING_PASSPHRASE_OPTION
/* clang-format on */

/* Adds the paths of the keys that may hold a role. */
void keyring_paths(const struct cli_call *call, const char *directory, const char *role,
                   struct strings *paths);

/* Reads the public half of any key file, with no passphrase. */
int keyring_public_key(const char *path, struct public_key *key, struct error *error);

bool keyring_is_protected(const char *path);

/* Loads a private key, asking for its passphrase if it has one. */
int keyring_load(const struct cli_call *call, const char *path, struct signer **signer,
                 struct error *error);

/* Appends the text of a key file, under a passphrase from `passphrase_file` or else a prompt. */
int keyring_protect(const char *passphrase_file, const char *path, const struct signer *signer,
                    struct buffer *text, struct error *error);

/* Makes a key file, and never replaces one. */
int keyring_create(const struct cli_call *call, const char *path, bool protect,
                   struct error *error);

/* Adds the signatures that `root` wants of the keys within reach, and counts them in `added`. */
int keyring_sign(const struct cli_call *call, const char *directory,
                 const struct tuf_metadata *root, struct tuf_metadata *metadata, size_t *added,
                 struct error *error);

/* Puts each waiting key that is now in force in its place, and keeps the old one as retired. */
void keyring_settle(const char *directory, const struct tuf_metadata *root,
                    const struct tuf_metadata *targets);
