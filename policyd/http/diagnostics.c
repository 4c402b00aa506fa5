#include "policyd/http/diagnostics.h"

#include "common/base/clock.h"
#include "common/cli/output.h"

#include <unistd.h>

static const char *const level_names[] = {
    [LEVEL_INFO] = "info",
    [LEVEL_WARNING] = "warning",
    [LEVEL_ERROR] = "error",
};

void diagnostic(enum diagnostic_level level, const char *event, const cJSON *fields,
                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    char time[CLOCK_TEXT_SIZE];
    clock_format_precise(clock_now_ms(), time);
    if (isatty(STDERR_FILENO)) {
        output_note("%s %s: %s", time, level_names[level], message);
        return;
    }
    AUTO_JSON cJSON *entry = json_object();
    json_set_string(entry, "time", time);
    json_set_string(entry, "level", level_names[level]);
    json_set_string(entry, "event", event);
    json_set_string(entry, "message", message);
    JSON_FOR (field, fields) {
        json_set(entry, field->string, json_copy(field));
    }
    AUTO_FREE char *line = json_print(entry);
    fprintf(stderr, "%s\n", line);
}
