#include "agentd/state/enrolment_file.h"

#include "common/base/file.h"
#include "common/base/path.h"

#include <errno.h>

#define PINS_FILE "pins.json"

enum {
    FILE_VERSION = 1,
    PINS_LIMIT = 4096,
};

/* A damaged file leaves the enrolment's pins, which are then replaced in the usual way. */
static void load_pins(const char *directory, struct api_address *address)
{
    AUTO_FREE char *path = path_join(directory, PINS_FILE);
    AUTO_JSON cJSON *stored = NULL;
    struct api_address later = {0};
    struct error ignored = {0};
    if (json_read_file(path, PINS_LIMIT, &stored, &ignored) == 0 &&
        json_need_version(stored, FILE_VERSION, &ignored) == 0 &&
        api_address_parse(stored, &later, &ignored) == 0) {
        api_address_finish(address);
        *address = later;
    }
}

int enrolment_file_load(const char *directory, struct enrolment_file *enrolled, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, ENROLMENT_FILE);
    struct enrolment_file loaded = {0};
    if (json_read_file(path, TUF_FILES_LIMIT, &loaded.stored, error) < 0) {
        if (error->number == ENOENT) {
            error_set(error,
                      "%s is not enrolled. Give an invite to 'chock-agentd enroll --state %s'",
                      directory, directory);
            error->number = ENOENT;
        }
        return -1;
    }
    if (json_need_version(loaded.stored, FILE_VERSION, error) < 0 ||
        api_address_parse(loaded.stored, &loaded.address, error) < 0 ||
        json_need_string(loaded.stored, "root", &loaded.root, error) < 0 ||
        enrolment_parse(json_get(loaded.stored, "enrolment"), &loaded.enrolment, error) < 0) {
        enrolment_file_finish(&loaded);
        return error_wrap(error, "%s", path);
    }
    load_pins(directory, &loaded.address);
    *enrolled = loaded;
    return 0;
}

int enrolment_file_save(const char *directory, const struct api_address *address,
                        const cJSON *chain, const char *root, struct error *error)
{
    AUTO_JSON cJSON *stored = json_object();
    json_set_integer(stored, "version", FILE_VERSION);
    api_address_write(address, stored);
    json_set(stored, "enrolment", json_copy(chain));
    json_set_string(stored, "root", root);
    AUTO_BUFFER struct buffer text = {0};
    json_write(&text, stored);
    buffer_append_byte(&text, '\n');
    AUTO_FREE char *path = path_join(directory, ENROLMENT_FILE);
    return file_create(path, text.data, text.length, 0644, error);
}

int enrolment_file_save_pins(const char *directory, const struct api_address *address,
                             struct error *error)
{
    AUTO_JSON cJSON *stored = json_object();
    json_set_integer(stored, "version", FILE_VERSION);
    api_address_write(address, stored);
    AUTO_FREE char *path = path_join(directory, PINS_FILE);
    return json_write_file(path, stored, 0644, error);
}

void enrolment_file_finish(struct enrolment_file *enrolled)
{
    enrolment_finish(&enrolled->enrolment);
    api_address_finish(&enrolled->address);
    json_release(&enrolled->stored);
}
