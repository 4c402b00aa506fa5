#include "policyd/ctl/keyring.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/crypto/keyfile.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/stat.h>

enum { KEY_FILE_LIMIT = 16 << 10, PASSPHRASE_LIMIT = 1000 };

static int read_text(const char *path, struct buffer *text, struct error *error)
{
    if (file_read(path, KEY_FILE_LIMIT, text, error) < 0) {
        return -1;
    }
    return text_normalise_saved(text, error) < 0 ? error_wrap(error, "%s", path) : 0;
}

/* A file that does have a URI for a name stays readable, so that its key can be replaced. */
static int read_key(const char *path, struct buffer *text, struct error *error)
{
    if (keyfile_check_path(path, error) < 0) {
        if (!file_exists(path)) {
            return -1;
        }
        error_clear(error);
        output_warning("%s is a file on this disk, and no key on a card", path);
    }
    return read_text(path, text, error);
}

static int ask_passphrase(const char *path, bool is_new, struct buffer *passphrase,
                          struct error *error)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (terminal < 0) {
        return error_set(error, "%s needs a passphrase: use a terminal, or --passphrase-file",
                         path);
    }
    char typed[PASSPHRASE_LIMIT + 1] = "";
    AUTO_FREE char *shown = text_safe(path);
    AUTO_FREE char *prompt =
        xasprintf("%s for %s: ", is_new ? "New passphrase" : "Passphrase", shown);
    int result = EVP_read_pw_string(typed, PASSPHRASE_LIMIT, prompt, is_new);
    buffer_append_text(passphrase, typed);
    explicit_bzero(typed, sizeof(typed));
    return result == 0 ? 0 : error_set(error, "no passphrase was read for %s", path);
}

static int read_passphrase(const char *file, const char *path, bool is_new,
                           struct buffer *passphrase, struct error *error)
{
    if ((file != NULL ? read_text(file, passphrase, error)
                      : ask_passphrase(path, is_new, passphrase, error)) < 0) {
        return -1;
    }
    buffer_consume(passphrase, strspn(buffer_text(passphrase), "\n"));
    buffer_truncate(passphrase, strcspn(buffer_text(passphrase), "\n"));
    if (passphrase->length == 0 || passphrase->length > PASSPHRASE_LIMIT) {
        return error_set(error, "a passphrase is one line of 1 to %d bytes", PASSPHRASE_LIMIT);
    }
    return 0;
}

void keyring_paths(const struct cli_call *call, const char *directory, const char *role,
                   struct strings *paths)
{
    static const char *const endings[] = {"pem", "next.pem"};
    if (call != NULL) {
        cli_values(call, "key", paths);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(endings); index++) {
        AUTO_FREE char *path = xasprintf("%s/%s.%s", directory, role, endings[index]);
        if (file_exists(path)) {
            strings_add(paths, path);
        }
    }
}

int keyring_public_key(const char *path, struct public_key *key, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (read_key(path, &text, error) < 0) {
        return -1;
    }
    return keyfile_public_key(buffer_text(&text), key, error) < 0 ? error_wrap(error, "%s", path)
                                                                  : 0;
}

bool keyring_is_protected(const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error unreadable = {0};
    return read_text(path, &text, &unreadable) == 0 && keyfile_is_protected(buffer_text(&text));
}

int keyring_load(const struct cli_call *call, const char *path, struct signer **signer,
                 struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer passphrase = {0};
    struct stat status;
    if (read_key(path, &text, error) < 0) {
        return -1;
    }
    if (stat(path, &status) < 0 || (status.st_mode & 077) != 0) {
        return error_set(error, "other users can reach the key %s; run chmod 600 on it", path);
    }
    if (keyfile_is_protected(buffer_text(&text)) &&
        read_passphrase(cli_value(call, "passphrase-file"), path, false, &passphrase, error) < 0) {
        return -1;
    }
    if (keyfile_open(buffer_text(&text), buffer_text(&passphrase), signer, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    return 0;
}

int keyring_protect(const char *passphrase_file, const char *path, const struct signer *signer,
                    struct buffer *text, struct error *error)
{
    AUTO_BUFFER struct buffer passphrase = {0};
    if (read_passphrase(passphrase_file, path, true, &passphrase, error) < 0) {
        return -1;
    }
    return keyfile_write(signer, buffer_text(&passphrase), text, error);
}

int keyring_create(const struct cli_call *call, const char *path, bool protect, struct error *error)
{
    if (keyfile_check_path(path, error) < 0) {
        return -1;
    }
    AUTO_SIGNER struct signer *signer = signer_generate();
    AUTO_BUFFER struct buffer text = {0};
    const char *file = cli_value(call, "passphrase-file");
    if ((protect || file != NULL ? keyring_protect(file, path, signer, &text, error)
                                 : keyfile_write(signer, NULL, &text, error)) < 0) {
        return -1;
    }
    return file_create(path, text.data, text.length, 0600, error);
}

int keyring_sign(const struct cli_call *call, const char *directory,
                 const struct tuf_metadata *root, struct tuf_metadata *metadata, size_t *added,
                 struct error *error)
{
    AUTO_STRINGS struct strings paths = {0};
    keyring_paths(call, directory, tuf_role_name(metadata->role), &paths);
    for (size_t index = 0; index < paths.count; index++) {
        struct public_key key;
        AUTO_SIGNER struct signer *signer = NULL;
        if (keyring_public_key(paths.items[index], &key, error) < 0) {
            return -1;
        }
        if (!tuf_role_has_key(root, metadata->role, &key) ||
            tuf_document_is_signed_by(metadata->document, &key, NULL) ||
            tuf_metadata_shortfall(metadata, root) == 0) {
            continue;
        }
        if (keyring_load(call, paths.items[index], &signer, error) < 0 ||
            tuf_countersign(metadata, signer, error) < 0) {
            return -1;
        }
        ++*added;
    }
    return 0;
}

static bool read_waiting(const char *directory, const char *role, struct public_key *key)
{
    AUTO_FREE char *path = xasprintf("%s/%s.next.pem", directory, role);
    struct error absent = {0};
    return keyring_public_key(path, key, &absent) == 0;
}

static void promote(const char *directory, const char *role)
{
    AUTO_FREE char *next = xasprintf("%s/%s.next.pem", directory, role);
    AUTO_FREE char *current = xasprintf("%s/%s.pem", directory, role);
    AUTO_FREE char *retired =
        xasprintf("%s/%s.retired-%" PRId64 ".pem", directory, role, clock_now_ms());
    if ((rename(current, retired) < 0 && errno != ENOENT) || rename(next, current) < 0) {
        output_warning("cannot rename %s to %s: %s", next, current, strerror(errno));
    } else {
        output_note("the new %s key is %s: back it up", role, current);
    }
}

void keyring_settle(const char *directory, const struct tuf_metadata *root,
                    const struct tuf_metadata *targets)
{
    struct public_key key;
    for (enum tuf_role role = TUF_ROOT; role <= TUF_TARGETS; role++) {
        if (read_waiting(directory, tuf_role_name(role), &key) &&
            tuf_role_has_key(root, role, &key)) {
            promote(directory, tuf_role_name(role));
        }
    }
    if (read_waiting(directory, KEYRING_ENROLMENT, &key) &&
        enrolment_keys_contain(json_get(tuf_metadata_extension(targets), ENROLMENT_KEYS), &key)) {
        promote(directory, KEYRING_ENROLMENT);
    }
}
