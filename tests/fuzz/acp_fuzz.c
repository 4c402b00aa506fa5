/* A wrapped agent's output. Cutting it changes nothing, and what the editor is shown is harmless.
 */
#include "agentd/ui/acp/display.h"
#include "agentd/ui/acp/version2.h"
#include "agentd/ui/acp/wire.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

#define ROOT "/project"

enum { LINE_LIMIT = 4096 };

static void require_harmless(const cJSON *value)
{
    const char *id = json_string(value, "toolCallId");
    const char *title = json_string(value, "title");
    const char *text = json_string_or(value, "text", "");
    REQUIRE(json_get(value, "uri") == NULL && json_get(value, "_meta") == NULL);
    REQUIRE(path_is_within(json_string_or(value, "path", ROOT), ROOT));
    REQUIRE(id == NULL || text_starts_with(id, DISPLAY_AGENT_ID));
    REQUIRE(id == NULL || title == NULL || text_starts_with(title, DISPLAY_AGENT_TITLE));
    REQUIRE(strstr(text, "![") == NULL && strcasestr(text, "<img") == NULL);
    JSON_FOR (inner, value) {
        require_harmless(inner);
    }
}

static void take_line(void *seen, const struct buffer *line)
{
    AUTO_JSON cJSON *refusal = NULL;
    AUTO_JSON cJSON *message = wire_parse(line, &refusal);
    REQUIRE((message == NULL) != (refusal == NULL));
    AUTO_JSON cJSON *clean = display_clean(json_get(json_get(message, "params"), "update"), ROOT);
    require_harmless(clean);
    if (clean != NULL) {
        version2_update(clean, "message");
    }
    json_write(seen, clean != NULL ? clean : message != NULL ? message : refusal);
}

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer line = {.limit = LINE_LIMIT};
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer bytewise = {0};
    wire_feed(&line, bytes, length, take_line, &whole);
    wire_feed(&line, "\n", 1, take_line, &whole);
    for (size_t index = 0; index < length; index++) {
        wire_feed(&line, bytes + index, 1, take_line, &bytewise);
    }
    wire_feed(&line, "\n", 1, take_line, &bytewise);
    REQUIRE(text_equal(buffer_text(&whole), buffer_text(&bytewise)));
}
