#include "agentd/protocol/commit_message.h"

#include "common/base/text.h"

#include <string.h>
#include <strings.h>

#define QUOTE "> "

static bool is_our_trailer(const char *line)
{
    line += strspn(line, " \t");
    size_t length = strcspn(line, ": \t\n");
    if (line[length + strspn(line + length, " \t")] != ':') {
        return false;
    }
    return strncasecmp(line, "Chock-", strlen("Chock-")) == 0 ||
           (length == strlen("Approved-by") && strncasecmp(line, "Approved-by", length) == 0);
}

/* Git looks for no trailer below a line of dashes, or below its scissors. */
static bool is_divider(const char *line, size_t length)
{
    const char *start = line + strspn(line, " \t");
    return (text_starts_with(start, "---") && strchr(" \t\r\n", start[3]) != NULL) ||
           memmem(line, length, "-- >8 --", strlen("-- >8 --")) != NULL;
}

char *commit_message_clean(const char *text)
{
    AUTO_FREE char *whole = xstrndup(text, COMMIT_MESSAGE_MAX_BYTES);
    AUTO_BUFFER struct buffer clean = {0};
    for (const char *line = whole; *line != '\0';) {
        size_t length = strcspn(line, "\n");
        bool has_return = length > 0 && line[length - 1] == '\r';
        AUTO_BUFFER struct buffer safe = {0};
        text_append_safe(&safe, line, has_return ? length - 1 : length, TEXT_MANY_LINES);
        const char *shown = buffer_text(&safe);
        if (!is_our_trailer(shown)) {
            buffer_printf(&clean, "%s%s\n", is_divider(shown, safe.length) ? QUOTE : "", shown);
        }
        line += line[length] == '\n' ? length + 1 : length;
    }
    AUTO_FREE char *kept = buffer_steal(&clean);
    const char *trimmed = text_trim(kept);
    return xstrdup(trimmed[0] != '\0' ? trimmed : "Change with no message");
}

bool commit_message_is_clean(const char *text)
{
    for (const char *line = text; *line != '\0';) {
        size_t length = strcspn(line, "\n");
        if (is_our_trailer(line) || (is_divider(line, length) && !text_starts_with(line, QUOTE))) {
            return false;
        }
        line += line[length] == '\n' ? length + 1 : length;
    }
    return true;
}

char *commit_message_subject(const char *message, size_t width)
{
    size_t length = strcspn(message, "\n");
    if (length <= width) {
        return xstrndup(message, length);
    }
    while (width > 0 && ((unsigned char)message[width] & 0xc0) == 0x80) {
        width--;
    }
    return xasprintf("%.*s...", (int)width, message);
}

char *commit_message_abridge(const char *line, size_t width)
{
    size_t length = strlen(line);
    if (length <= width) {
        return xstrdup(line);
    }
    AUTO_FREE char *start = commit_message_subject(line, width / 2);
    const char *end = line + length - width / 2;
    while (((unsigned char)*end & 0xc0) == 0x80) {
        end++;
    }
    return xasprintf("%s%s", start, end);
}
