#include "agentd/recorder/welcome.h"

#include "common/base/channel.h"
#include "common/base/file.h"

#include <stdlib.h>

enum { WELCOME_VERSION = 1 };

int welcome_send(int channel, const struct link_welcome *welcome, int bell, struct error *error)
{
    AUTO_JSON cJSON *body = message_body("welcome");
    json_set_integer(body, "version", WELCOME_VERSION);
    json_set_bytes(body, "session", welcome->session);
    json_set_bytes(body, "user", welcome->user);
    json_set_bytes(body, "log_path", welcome->log_path);
    json_set_bytes(body, "org", welcome->org);
    json_set_integer(body, "release", welcome->release);
    json_set_strings(body, "warnings", &welcome->warnings);
    json_set_bytes_list(body, "own_directories", &welcome->own_directories);
    cJSON *ceilings = json_set(body, "ceilings", json_array());
    for (size_t index = 0; index < welcome->ceiling_count; index++) {
        cJSON *ceiling = json_push(ceilings, json_object());
        json_set_string(ceiling, "name", welcome->ceilings[index].name);
        json_set_bytes(ceiling, "text", welcome->ceilings[index].text);
    }
    return channel_send_fds(channel, body, &bell, bell >= 0 ? 1 : 0, error);
}

static int read_optional(const cJSON *body, const char *key, char **value, struct error *error)
{
    return cJSON_IsNull(json_get(body, key)) ? 0 : json_need_bytes(body, key, value, error);
}

static int read_welcome(const cJSON *body, struct link_welcome *welcome, struct error *error)
{
    cJSON *ceilings = NULL;
    if (json_need_version(body, WELCOME_VERSION, error) < 0 ||
        read_optional(body, "session", &welcome->session, error) < 0 ||
        read_optional(body, "user", &welcome->user, error) < 0 ||
        read_optional(body, "log_path", &welcome->log_path, error) < 0 ||
        read_optional(body, "org", &welcome->org, error) < 0 ||
        json_need_integer(body, "release", &welcome->release, error) < 0 ||
        json_need_strings(body, "warnings", &welcome->warnings, error) < 0 ||
        json_need_bytes_list(body, "own_directories", &welcome->own_directories, error) < 0 ||
        json_need_array(body, "ceilings", &ceilings, error) < 0) {
        return -1;
    }
    const cJSON *ceiling = NULL;
    JSON_EACH (ceiling, ceilings) {
        const char *name = NULL;
        AUTO_FREE char *text = NULL;
        if (json_need_string(ceiling, "name", &name, error) < 0 ||
            json_need_bytes(ceiling, "text", &text, error) < 0) {
            return -1;
        }
        welcome_add_ceiling(welcome, name, text);
    }
    return 0;
}

int welcome_receive(int channel, struct link_welcome *welcome, int *bell, struct error *error)
{
    AUTO_MESSAGE struct message message = {0};
    AUTO_LINK_WELCOME struct link_welcome received = {0};
    if (channel_expect(channel, "welcome", WELCOME_LIMIT, &message, error) < 0) {
        return -1;
    }
    if (read_welcome(message.body, &received, error) < 0) {
        return error_wrap(error, "cannot read the host's welcome");
    }
    if (bell != NULL) {
        *bell = message.fd_count > 0 ? fd_steal(&message.fds[0]) : -1;
    }
    *welcome = received;
    received = (struct link_welcome){0};
    return 0;
}

void welcome_add_ceiling(struct link_welcome *welcome, const char *name, const char *text)
{
    struct link_ceiling *ceiling = ARRAY_PUSH(welcome->ceilings, welcome->ceiling_count);
    ceiling->name = xstrdup(name);
    ceiling->text = xstrdup(text);
}

void link_welcome_finish(struct link_welcome *welcome)
{
    for (size_t index = 0; index < welcome->ceiling_count; index++) {
        free(welcome->ceilings[index].name);
        free(welcome->ceilings[index].text);
    }
    free(welcome->ceilings);
    free(welcome->session);
    free(welcome->user);
    free(welcome->log_path);
    free(welcome->org);
    strings_finish(&welcome->warnings);
    strings_finish(&welcome->own_directories);
    *welcome = (struct link_welcome){0};
}
