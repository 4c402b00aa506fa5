#include "agentd/cli/tool_secret.h"

#include "agentd/cli/secret_input.h"
#include "agentd/session/plan/secrets.h"
#include "agentd/session/workspace/project.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <string.h>

enum { VALUE_LIMIT = 16 << 10, NAME_LIMIT = 256 };

static int read_value(const char *name, struct buffer *value, struct error *error)
{
    AUTO_FREE char *safe = text_safe(name);
    AUTO_FREE char *prompt = xasprintf("Value of %s (not shown): ", safe);
    if (secret_input_read(prompt, VALUE_LIMIT, value, error) < 0 ||
        text_normalise_saved(value, error) < 0) {
        return -1;
    }
    if (strlen(buffer_text(value)) != value->length || !text_is_utf8(value->data, value->length)) {
        return error_set(error, "a secret must be text");
    }
    buffer_truncate(value, value->length > 0 ? strlen(text_trim(value->data)) : 0);
    /* Several lines are a key file, and the programs that read those want its last newline. */
    if (strchr(buffer_text(value), '\n') != NULL) {
        buffer_append_byte(value, '\n');
    }
    return 0;
}

int tool_secret_log_in(const char *name, bool remove, struct error *error)
{
    AUTO_FREE char *root = NULL;
    AUTO_BUFFER struct buffer value = {0};
    if (strlen(name) > NAME_LIMIT || !text_is_utf8(name, strlen(name))) {
        return error_set(error, "a secret's name must be text of at most %d bytes", NAME_LIMIT);
    }
    if (project_find_root(".", &root, error) < 0 ||
        (!remove && read_value(name, &value, error) < 0) ||
        secrets_store(root, name, remove ? NULL : buffer_text(&value), error) < 0) {
        return -1;
    }
    output_line("%s the secret %s for %s.", remove ? "Removed" : "Stored", name, root);
    return 0;
}
