#include "common/cli/output.h"

#include "common/base/text.h"
#include "common/cli/activity.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *program_name = "chock";

void output_init(const char *program)
{
    program_name = program;
}

const char *output_style(FILE *stream, enum output_style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",     [STYLE_DIM] = "\033[2m",
        [STYLE_GOOD] = "\033[32m", [STYLE_WARNING] = "\033[33m", [STYLE_BAD] = "\033[1;31m",
    };
    const char *refusal = getenv("NO_COLOR");
    bool wanted = (refusal == NULL || refusal[0] == '\0') && !text_equal(getenv("TERM"), "dumb");
    return wanted && isatty(fileno(stream)) ? sequences[style] : "";
}

void output_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *safe = text_safe(text);
    activity_hide();
    puts(safe);
    activity_reveal();
}

void output_json(const cJSON *value)
{
    AUTO_FREE char *text = json_print(value);
    activity_hide();
    puts(text);
    activity_reveal();
}

PRINTF_LIKE(3, 0)
static void report(const char *label, enum output_style style, const char *format,
                   va_list arguments)
{
    AUTO_FREE char *text = xvasprintf(format, arguments);
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, strlen(text), '\n');

    /* Later lines are indented, so that no quoted text can pass for a message of our own. */
    AUTO_BUFFER struct buffer out = {0};
    buffer_printf(&out, "%s: ", program_name);
    if (label != NULL) {
        buffer_printf(&out, "%s%s:%s ", output_style(stderr, style), label,
                      output_style(stderr, STYLE_PLAIN));
    }
    for (size_t index = 0; index < lines.count; index++) {
        buffer_append_text(&out, index > 0 ? "\n  " : "");
        text_append_safe(&out, lines.items[index], strlen(lines.items[index]), TEXT_MANY_LINES);
    }
    activity_hide();
    fflush(stdout);
    fprintf(stderr, "%s\n", buffer_text(&out));
    activity_reveal();
}

void output_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(NULL, STYLE_PLAIN, format, arguments);
    va_end(arguments);
}

void output_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("warning", STYLE_WARNING, format, arguments);
    va_end(arguments);
}

void output_warnings(const struct strings *warnings)
{
    for (size_t index = 0; index < warnings->count; index++) {
        output_warning("%s", warnings->items[index]);
    }
}

void output_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("error", STYLE_BAD, format, arguments);
    va_end(arguments);
}
