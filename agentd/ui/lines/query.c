#include "agentd/ui/lines/query.h"

#include "agentd/protocol/session_messages.h"
#include "common/base/channel.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

enum { LONGEST_REPLY = 64 << 10 };

void query_open(struct query *query, const struct prompt *prompt, const cJSON *message)
{
    FILE *output = prompt->output;
    const char *text = json_string_or(message, "text", "");
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, strlen(text), '\n');
    tcflush(prompt->input, TCIFLUSH);
    fprintf(output, "\n%schock: the agent asks (never give it a secret)%s\n",
            output_style(output, STYLE_BOLD), output_style(output, STYLE_PLAIN));
    for (size_t index = 0; index < lines.count; index++) {
        AUTO_FREE char *line = text_safe(lines.items[index]);
        fprintf(output, "  | %s\n", line);
    }
    fputs("Your answer: ", output);
    fflush(output);
    query->open = true;
    query->typed.limit = LONGEST_REPLY;
}

cJSON *query_read(struct query *query, const struct prompt *prompt)
{
    char byte = 0;
    ssize_t count = read(prompt->input, &byte, 1);
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) {
        return NULL;
    }
    if (count > 0 && byte != '\n' && byte != '\r') {
        buffer_append_byte(&query->typed, byte != '\0' ? byte : '?');
        return NULL;
    }
    AUTO_FREE char *typed = buffer_steal(&query->typed);
    cJSON *reply = message_body(MESSAGE_REPLY);
    json_set_string(reply, "text", text_trim(typed));
    query->open = false;
    return reply;
}
