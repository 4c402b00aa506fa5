#include "agentd/ui/lines/prompt.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/ui/lines/dialogue.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

/* Every line that holds the agent's text starts with this, and none of our own lines does. */
#define MARGIN "  | "

enum { LONGEST_ANSWER = 64, LONGEST_REPLY = 64 << 10, TYPING_GOES_ON_MS = 1500 };

/*
 * Undoes what a command may have left that could hide or garble a question: an unfinished control
 * string, colours, concealment, another character set, a hidden cursor, no wrapping, margins, a
 * frozen screen, an open link, and a palette in which a diff's added lines cannot be seen.
 */
static const char terminal_reset[] =
    "\030\033\\\033[0m\017\033(B\033[?25h\033[?7h\0337\033[r\0338\033]110\033\\\033]111\033\\"
    "\033]104\033\\\033[?69l\033[?2026l\033]8;;\033\\";

static int text_width(const struct prompt *prompt)
{
    struct winsize size = {0};
    bool known = ioctl(fileno(prompt->output), TIOCGWINSZ, &size) == 0 && size.ws_col >= 20;
    return (known ? size.ws_col : 80) - (int)strlen(MARGIN) - 1;
}

/* Wraps the line itself, since the terminal's own wrapping would put its text at the left edge. */
static void print_quoted(const struct prompt *prompt, const char *line, size_t length,
                         enum output_style style)
{
    AUTO_BUFFER struct buffer safe = {0};
    text_append_safe(&safe, line, length, TEXT_MANY_LINES);
    const char *text = buffer_text(&safe);
    int width = text_width(prompt);
    do {
        fprintf(prompt->output, MARGIN "%s", output_style(prompt->output, style));
        for (int column = 0; *text != '\0' && column < width - 3;) {
            uint32_t character = 0;
            size_t size = text_decode_utf8(text, strnlen(text, 4), &character);
            if (character == '\t') {
                fputs("    ", prompt->output);
                column += 4;
            } else {
                fwrite(text, 1, size, prompt->output);
                column += character < 0x80 || wcwidth((wchar_t)character) == 1 ? 1 : 2;
            }
            text += size;
        }
        fprintf(prompt->output, "%s\n", output_style(prompt->output, STYLE_PLAIN));
    } while (*text != '\0');
}

static void print_text(const struct prompt *prompt, const char *text, bool is_diff)
{
    while (*text != '\0') {
        enum output_style style = STYLE_PLAIN;
        if (is_diff && (*text == '+' || *text == '-')) {
            style = *text == '+' ? STYLE_GOOD : STYLE_BAD;
        }
        size_t length = strcspn(text, "\n");
        print_quoted(prompt, text, length, style);
        text += text[length] == '\n' ? length + 1 : length;
    }
}

static void print_field(const struct prompt *prompt, const char *label, const char *key)
{
    const char *value = json_string(prompt->question, key);
    if (value != NULL) {
        AUTO_FREE char *safe = text_safe(value);
        AUTO_FREE char *line = xasprintf("%-8s%s", label, safe);
        print_quoted(prompt, line, strlen(line), STYLE_PLAIN);
    }
}

static bool has_details(const struct prompt *prompt)
{
    return json_string(prompt->question, "details") != NULL;
}

/* A summary's details are a diff. Otherwise they are the whole of a subject that was cut. */
static bool has_diff(const struct prompt *prompt)
{
    return json_string(prompt->question, "summary") != NULL;
}

static void print_choices(const struct prompt *prompt)
{
    const cJSON *choices = json_get(prompt->question, "choices");
    JSON_FOR (choice, choices) {
        AUTO_FREE char *help = text_safe(json_string_or(choices, choice->string, ""));
        fprintf(prompt->output, "%s: %s\n", choice->string, help);
    }
    fprintf(prompt->output, "%sAllow?%s [y]es", output_style(prompt->output, STYLE_BOLD),
            output_style(prompt->output, STYLE_PLAIN));
    const char *words[DIALOGUE_MOST_CHOICES];
    size_t count = dialogue_choices(prompt->question, words);
    for (size_t index = 1; index < count - 1; index++) {
        fprintf(prompt->output, ", %s[%.1s]%s",
                text_equal(words[index], ANSWER_SESSION) ? "for this " : "", words[index],
                words[index] + 1);
    }
    if (has_details(prompt)) {
        fputs(has_diff(prompt) ? ", show the [d]iff" : ", show the [d]etails", prompt->output);
    }
    fputs(", [N]o: ", prompt->output);
    fflush(prompt->output);
}

void prompt_open(struct prompt *prompt, const cJSON *question, bool user_is_typing)
{
    prompt_finish(prompt);
    prompt->deaf_until_ms = user_is_typing ? clock_monotonic_ms() + TYPING_GOES_ON_MS : 0;
    prompt->question = json_copy(question);
    FILE *output = prompt->output;
    tcflush(prompt->input, TCIFLUSH);
    if (isatty(fileno(output)) && !text_equal(getenv("TERM"), "dumb")) {
        fputs(terminal_reset, output);
    }
    fprintf(output, "\n%schock: approval needed%s\n", output_style(output, STYLE_WARNING),
            output_style(output, STYLE_PLAIN));
    print_field(prompt, "Action", "action");
    print_field(prompt, "For", "subject");
    print_field(prompt, "Reason", "reason");
    print_field(prompt, "Asker", "asker");
    if (json_string(question, "summary") != NULL) {
        fputc('\n', output);
        print_text(prompt, json_string(question, "summary"), false);
    }
    print_choices(prompt);
}

void prompt_open_query(struct prompt *prompt, const cJSON *query)
{
    FILE *output = prompt->output;
    tcflush(prompt->input, TCIFLUSH);
    fprintf(output, "\n%schock: the agent asks (never give it a secret)%s\n",
            output_style(output, STYLE_BOLD), output_style(output, STYLE_PLAIN));
    print_text(prompt, json_string_or(query, "text", ""), false);
    fputs("Your answer: ", output);
    fflush(output);
    prompt->has_query = true;
}

cJSON *prompt_answer(struct prompt *prompt, const char *word)
{
    cJSON *answer = dialogue_answer(prompt->question, word);
    if (text_equal(word, ANSWER_INTERRUPTED) || !isatty(prompt->input)) {
        fputc('\n', prompt->output);
        fflush(prompt->output);
    }
    prompt_finish(prompt);
    return answer;
}

static bool means(const char *typed, const char *word)
{
    return strcasecmp(typed, word) == 0 || (strlen(typed) == 1 && strncasecmp(typed, word, 1) == 0);
}

static cJSON *interpret(struct prompt *prompt, const char *typed)
{
    const char *words[DIALOGUE_MOST_CHOICES];
    size_t count = dialogue_choices(prompt->question, words);
    for (size_t index = 0; index < count; index++) {
        if (means(typed, words[index]) && dialogue_takes_text(prompt->question, words[index])) {
            prompt->awaits_text = true;
            fprintf(prompt->output, "Type the %s, or nothing to go back: ", words[index]);
            fflush(prompt->output);
            return NULL;
        }
        if (means(typed, words[index])) {
            return prompt_answer(prompt, words[index]);
        }
    }
    if (typed[0] == '\0') {
        return prompt_answer(prompt, ANSWER_NO);
    }
    if (means(typed, has_diff(prompt) ? "diff" : "details") && has_details(prompt)) {
        print_text(prompt, json_string(prompt->question, "details"), has_diff(prompt));
    }
    print_choices(prompt);
    return NULL;
}

static cJSON *take_text(struct prompt *prompt, const char *typed)
{
    prompt->awaits_text = false;
    if (typed[0] == '\0') {
        print_choices(prompt);
        return NULL;
    }
    cJSON *answer = dialogue_answer_text(prompt->question, typed);
    prompt_finish(prompt);
    return answer;
}

cJSON *prompt_read(struct prompt *prompt)
{
    /* A byte at a time, so that nothing meant for the next reader is taken. */
    char byte = 0;
    ssize_t count = read(prompt->input, &byte, 1);
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) {
        return NULL;
    }
    if (count <= 0 && prompt->question != NULL &&
        (prompt->typed.length == 0 || isatty(prompt->input))) {
        return prompt_answer(prompt, ANSWER_INTERRUPTED);
    }
    if (count > 0 && byte != '\n' && byte != '\r') {
        prompt->typed.limit =
            prompt->question != NULL && !prompt->awaits_text ? LONGEST_ANSWER : LONGEST_REPLY;
        buffer_append_byte(&prompt->typed, byte != '\0' ? byte : '?');
        return NULL;
    }
    AUTO_FREE char *typed = buffer_steal(&prompt->typed);
    if (prompt->question == NULL) {
        prompt->has_query = false;
        return dialogue_reply(text_trim(typed));
    }
    if (clock_monotonic_ms() < prompt->deaf_until_ms) {
        fputs("(not taken as an answer, since you were typing to the command)\n", prompt->output);
        print_choices(prompt);
        return NULL;
    }
    return (prompt->awaits_text ? take_text : interpret)(prompt, text_trim(typed));
}

bool prompt_withdraw(struct prompt *prompt, const cJSON *withdrawn)
{
    if (!dialogue_withdraws(withdrawn, prompt->question)) {
        return false;
    }
    AUTO_FREE char *why = text_safe(json_string_or(withdrawn, "why", "withdrawn"));
    fprintf(prompt->output, "(%s)\n", why);
    fflush(prompt->output);
    /* A half-typed answer must not reach the command, or the shell after us. */
    tcflush(prompt->input, TCIFLUSH);
    prompt_finish(prompt);
    return true;
}

void prompt_finish(struct prompt *prompt)
{
    prompt->awaits_text = false;
    json_release(&prompt->question);
    buffer_finish(&prompt->typed);
}
