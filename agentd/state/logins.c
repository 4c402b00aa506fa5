#include "agentd/state/logins.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LOGINS_VERSION = 1,
    LOGINS_LIMIT = 1 << 20,
};

int logins_path(char **path, struct error *error)
{
    return path_xdg(PATH_STATE, "chock/logins.json", path, error);
}

int logins_read(cJSON **logins, struct error *error)
{
    AUTO_FREE char *path = NULL;
    AUTO_JSON cJSON *stored = NULL;
    cJSON *providers = NULL;
    struct stat status;
    if (logins_path(&path, error) < 0) {
        return -1;
    }
    if (stat(path, &status) < 0) {
        if (errno != ENOENT) {
            return error_errno(error, "cannot read %s", path);
        }
        *logins = json_object();
        json_set_integer(*logins, "version", LOGINS_VERSION);
        json_set(*logins, "providers", json_object());
        return 0;
    }
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        return error_set(error, "other users have access to %s. Run chmod 600 on it", path);
    }
    if (json_read_file(path, LOGINS_LIMIT, &stored, error) < 0) {
        return error_advise(error, "Repair it, or remove it and run chock login again");
    }
    if (json_need_version(stored, LOGINS_VERSION, error) < 0 ||
        json_need_object(stored, "providers", &providers, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    *logins = STEAL(stored);
    return 0;
}

int logins_update(int (*change)(cJSON *logins, const void *context, struct error *error),
                  const void *context, struct error *error)
{
    AUTO_FREE char *path = NULL;
    if (logins_path(&path, error) < 0) {
        return -1;
    }
    AUTO_FREE char *directory = path_parent(path);
    AUTO_FREE char *lock_path = path_join(directory, "logins.lock");
    if (directory_make(directory, 0700, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int lock = file_lock(lock_path, true, error);
    AUTO_JSON cJSON *logins = NULL;
    if (lock < 0 || logins_read(&logins, error) < 0 || change(logins, context, error) < 0) {
        return -1;
    }
    return json_write_file(path, logins, 0600, error);
}

cJSON *logins_section(cJSON *parent, const char *key)
{
    cJSON *found = json_get(parent, key);
    return cJSON_IsObject(found) ? found : json_set(parent, key, json_object());
}

int logins_clean_key(struct buffer *text, char **key, struct error *error)
{
    if (text_normalise_saved(text, error) < 0) {
        return error_wrap(error, "the key");
    }
    bool is_plain = strlen(buffer_text(text)) == text->length;
    const char *trimmed = text->length > 0 ? text_trim(text->data) : "";
    for (const char *letter = trimmed; *letter != '\0'; letter++) {
        is_plain &= *letter > ' ' && *letter < 0x7F;
    }
    if (!is_plain || strlen(trimmed) > LOGINS_KEY_LIMIT) {
        return error_set(error, "a key is one line of at most %d ASCII characters, with no spaces",
                         LOGINS_KEY_LIMIT);
    }
    *key = trimmed[0] != '\0' ? xstrdup(trimmed) : NULL;
    return 0;
}
