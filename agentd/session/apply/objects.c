#include "agentd/session/apply/objects.h"

#include "common/base/text.h"
#include "common/history/commit.h"

#include <stdlib.h>
#include <string.h>

enum { OBJECTS_LIMIT = 256 << 20 };

int objects_read(const struct git *git, const struct strings *names, struct objects *objects,
                 struct error *error)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer output = {.limit = OBJECTS_LIMIT};
    git_append_list(&input, "", names, '\n');
    if (names->count > 0 && git_run(git, GIT_ARGUMENTS("cat-file", "--batch", "--buffer"), &input,
                                    &output, error) < 0) {
        return -1;
    }
    /* Each is "ID TYPE SIZE", the bytes and a newline; or a line that says what is wrong. */
    size_t offset = 0;
    for (size_t index = 0; index < names->count; index++) {
        if (offset >= output.length) {
            return error_set(error, "git cat-file stopped early");
        }
        struct object *object = ARRAY_PUSH(objects->items, objects->count);
        AUTO_STRINGS struct strings words = {0};
        size_t length = strcspn(output.data + offset, "\n");
        strings_split(&words, output.data + offset, length, ' ');
        offset += length + 1;
        uint64_t size = 0;
        if (words.count == 3 && object_id_is_valid(words.items[0]) && offset <= output.length &&
            text_parse_unsigned(words.items[2], output.length - offset, &size)) {
            text_copy(object->id, sizeof(object->id), words.items[0]);
            text_copy(object->type, sizeof(object->type), words.items[1]);
            buffer_append(&object->bytes, output.data + offset, size);
            offset += size + 1;
        }
    }
    return 0;
}

char *object_header(const struct object *object, const char *name)
{
    const char *line = buffer_text(&object->bytes);
    while (*line != '\0' && *line != '\n') {
        size_t length = strcspn(line, "\n");
        if (text_starts_with(line, name) && line[strlen(name)] == ' ') {
            return xstrndup(line + strlen(name) + 1, length - strlen(name) - 1);
        }
        line += line[length] == '\n' ? length + 1 : length;
    }
    return xstrdup("");
}

const char *object_message(const struct object *object)
{
    const char *gap = strstr(buffer_text(&object->bytes), "\n\n");
    return gap != NULL ? gap + 2 : "";
}

int object_write(const struct git *git, const char *type, const struct buffer *bytes,
                 char id[GIT_ID_SIZE], struct error *error)
{
    return git_run_for_id(git, GIT_ARGUMENTS("hash-object", "-w", "-t", type, "--stdin"), bytes, id,
                          error);
}

int objects_run_apart(const struct git *git, const char *const *arguments,
                      const struct buffer *input, char *id, struct error *error)
{
    AUTO_STRINGS struct strings environment = {0};
    strings_add_vector(&environment, strings_vector(&git->environment));
    strings_set_value(&environment, "GIT_ALTERNATE_OBJECT_DIRECTORIES", "");
    struct git alone = *git;
    alone.environment = environment;
    return id != NULL ? git_run_for_id(&alone, arguments, input, id, error)
                      : git_run(&alone, arguments, input, NULL, error);
}

void objects_finish(struct objects *objects)
{
    for (size_t index = 0; index < objects->count; index++) {
        buffer_finish(&objects->items[index].bytes);
    }
    free(objects->items);
    *objects = (struct objects){0};
}
