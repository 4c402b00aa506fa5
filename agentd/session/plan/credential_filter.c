#include "agentd/session/plan/credential_filter.h"

#include "common/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum { DEEPEST = 64, LONGEST_NAME = 128, LONGEST_WORD = 12 };

/* These match a name in lower case, with only its letters and digits. */
static const char credentials[] =
    "*@(apikey|accesskey|privatekey|secretkey|token|secret|password|passphrase|authorization|"
    "cookie|apikeyhelper|headershelper|authhelper|authrefresh|credentialexport)";
static const char variable_tables[] = "@(env|environment|set|headers|httpheaders|queryparams)";
static const char credential_variables[] = "*@(key|pass|pwd|pat|pin|auth|headers|credentials|dsn)";
static const char agents_variables[] = "@(anthropic|claude|otel|disable|aws|*baseurl)*";
static const char routes[] = "@(modelprovider|@(anthropic|openai)*baseurl|"
                             "claudecodeuse@(bedrock|vertex|foundry|mantle|anthropicaws))";

/* The relay uses the machine's proxy and authorities itself, and these would lead around it. */
static const char relay_variables[] = "*@(proxy|cacerts|certfile|cabundle)";

/* Values that are no credential under any name: switches, decisions and names of variables. */
static const char plain_values[] = "@(|0|1|true|false|allow|ask|deny|none|read|write|$*|{env:*})";

struct name {
    char written[LONGEST_NAME];
    char folded[LONGEST_NAME];
};

struct scan {
    struct credential_filter *filter;
    bool is_toml;
    struct buffer *out;
    struct name tables[DEEPEST]; /* The key of each open bracket. The first is TOML's [table]. */
    size_t depth;
    struct name key; /* Whose value comes next; empty if none does. */
};

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

static bool is_comment(const struct scan *scan, const char *text)
{
    return scan->is_toml ? text[0] == '#' : text[0] == '/' && (text[1] == '/' || text[1] == '*');
}

static const char *string_end(const char *text)
{
    const char triple[] = {text[0], text[0], text[0], '\0'};
    bool is_long = text_starts_with(text, triple);
    for (text += is_long ? 3 : 1; *text != '\0' && (is_long || *text != '\n'); text++) {
        if (triple[0] == '"' && text[0] == '\\' && text[1] != '\0') {
            text++;
        } else if (is_long ? text_starts_with(text, triple) : *text == triple[0]) {
            return text + (is_long ? strspn(text, triple) : 1);
        }
    }
    return text;
}

/* A token is a comment, a run of strings and words such as a."b".c, or any other character. */
static const char *token_end(const struct scan *scan, const char *text)
{
    if (is_comment(scan, text)) {
        const char *close = text_starts_with(text, "/*") ? strstr(text + 2, "*/") : NULL;
        return close != NULL ? close + 2
                             : text + strcspn(text, text[1] == '*' && text[0] == '/' ? "" : "\n");
    }
    const char *end = text;
    for (size_t word = 0; is_quote(*end) || (word = strspn(end, LETTERS DIGITS "_-+.")) > 0;) {
        end = is_quote(*end) ? string_end(end) : end + word;
    }
    return end > text || *text == '\0' ? end : text + 1;
}

static const char *skip_blanks(const struct scan *scan, const char *text)
{
    while (is_comment(scan, text += strspn(text, BLANKS))) {
        text = token_end(scan, text);
    }
    return text;
}

/* Takes the last part off the key from `start` to `*end`, which may be dotted and quoted. */
static struct name take_last_name(const char *start, const char **end)
{
    const char *first = start;
    for (const char *at = start; at < *end; at = is_quote(*at) ? string_end(at) : at + 1) {
        first = *at == '.' ? at + 1 : first;
    }
    struct name name = {0};
    size_t written = 0;
    size_t folded = 0;
    for (const char *at = first; at < *end && written + 1 < LONGEST_NAME; at++) {
        if (!is_quote(*at)) {
            name.written[written++] = *at;
        }
        if (strchr(LETTERS DIGITS, *at) != NULL) {
            name.folded[folded++] = (char)tolower((unsigned char)*at);
        }
    }
    *end = first > start ? first - 1 : start;
    return name;
}

/* Nothing marks a variable as secret, so it stays only if its name or its value speaks for it. */
static bool is_harmless_variable(const char *name, const char *value)
{
    size_t length = strlen(value);
    bool is_word = length <= LONGEST_WORD &&
                   (strspn(value, LETTERS "_-,") == length || strspn(value, DIGITS ".") == length);
    return !matches(credential_variables, name) && !matches(relay_variables, name) &&
           (is_word || value[0] == '/' || matches(agents_variables, name));
}

/* A rule holds no credential, though Codex calls each word of one a "token". */
static bool is_in_rule(const struct scan *scan)
{
    for (size_t depth = 0; depth <= scan->depth && depth < DEEPEST; depth++) {
        if (matches("@(?(prefix)rules|permission?(s)|pattern)", scan->tables[depth].folded)) {
            return true;
        }
    }
    return false;
}

static bool must_go(const struct scan *scan, const struct name *table, const char *value)
{
    const char *name = scan->key.folded;
    if (scan->filter->has_gateway && matches(routes, name)) {
        return true;
    }
    if (matches(plain_values, value) || is_in_rule(scan)) {
        return false;
    }
    return matches(credentials, name) ||
           (matches(variable_tables, table->folded) && !is_harmless_variable(name, value));
}

/* Takes a comma along: the one after the setting, or else the one before it. */
static const char *leave_out(struct scan *scan, const char *end)
{
    strings_add_unique(&scan->filter->left_out, scan->key.written);
    scan->key = (struct name){0};
    const char *next = skip_blanks(scan, end);
    size_t kept = scan->out->length;
    while (kept > 0 && strchr(BLANKS, scan->out->data[kept - 1]) != NULL) {
        kept--;
    }
    if (*next != ',' && kept > 0 && scan->out->data[kept - 1] == ',') {
        buffer_truncate(scan->out, kept - 1);
    }
    return *next == ',' ? next + 1 : end;
}

static const struct name *open_table(const struct scan *scan)
{
    return &scan->tables[scan->depth < DEEPEST ? scan->depth : DEEPEST - 1];
}

/* Takes the key from `start` to `end`, whose value is at `value`. Returns where to go on. */
static const char *take_key(struct scan *scan, const char *start, const char *end,
                            const char *value)
{
    const char *rest = end;
    scan->key = take_last_name(start, &rest);
    struct name table = rest > start ? take_last_name(start, &rest) : *open_table(scan);
    const char *value_end = token_end(scan, value);
    const char *text = value + strspn(value, "\"'");
    bool is_single = is_quote(*value) || isalnum((unsigned char)*value);
    AUTO_FREE char *plain =
        xstrndup(text, text < value_end ? (size_t)(value_end - text) - is_quote(*value) : 0);
    if (is_single && must_go(scan, &table, plain)) {
        return leave_out(scan, value_end);
    }
    buffer_append(scan->out, start, (size_t)(end - start));
    return end;
}

/* The command in Codex's "auth" table prints a token. */
static bool is_in_command(const struct scan *scan)
{
    const char *table = open_table(scan)->folded;
    if (scan->key.folded[0] == '\0') {
        return scan->depth > 0 && matches("@(command|args)", table) &&
               !text_equal(scan->tables[0].folded, "auth");
    }
    return text_equal(table, "policyhelper") ||
           (matches("@(command|bash)", scan->key.folded) && !text_equal(table, "auth"));
}

static const char *take_token(struct scan *scan, const char *text)
{
    const char *end = token_end(scan, text);
    bool is_word = is_quote(*text) || isalnum((unsigned char)*text) || *text == '_';
    const char *next = is_word ? skip_blanks(scan, end) : end;
    if (is_comment(scan, text)) {
        return end;
    }
    if (is_word && *next == (scan->is_toml ? '=' : ':')) {
        return take_key(scan, text, end, skip_blanks(scan, next + 1));
    }
    if (scan->is_toml && *text == '[' && scan->depth == 0 && scan->key.written[0] == '\0') {
        const char *name = text + strspn(text, "[ \t");
        end = token_end(scan, name);
        scan->tables[0] = take_last_name(name, &(const char *){end});
    } else if ((*text == '[' || *text == '{') && ++scan->depth < DEEPEST) {
        scan->tables[scan->depth] = scan->key;
    } else if ((*text == ']' || *text == '}') && scan->depth > 0) {
        scan->depth--;
    } else if (is_quote(*text) && is_in_command(scan)) {
        buffer_printf(&scan->filter->commands, "%.*s\n", (int)(end - text), text);
    }
    if (strchr(BLANKS ":=", *text) == NULL) {
        scan->key = (struct name){0};
    }
    buffer_append(scan->out, text, (size_t)(end - text));
    return end;
}

void credential_filter_settings(struct credential_filter *filter, const char *text, bool is_toml,
                                struct buffer *out)
{
    struct scan scan = {.filter = filter, .is_toml = is_toml, .out = out};
    while (*text != '\0') {
        text = take_token(&scan, text);
    }
}

/* Tells a token from a long name in a script. */
static bool has_digits(const char *text, size_t length)
{
    size_t digits = 0;
    for (size_t index = 0; index < length; index++) {
        digits += isdigit((unsigned char)text[index]) != 0;
    }
    return digits >= 3;
}

void credential_filter_text(const char *text, struct buffer *out)
{
    enum { PASSWORD = 1, AFTER_A_WORD = 3, WITH_A_PREFIX = 4, GROUPS };
    static const char pattern[] =
        "://[^][/:@ \"'\\\n]*:([^][/@ \"'\\\n$]+)@|"
        "(bearer|basic|token|secret|password|[-_?&]key|apikey)[\"'\\ ,:=]{1,8}"
        "([a-z0-9_+-]{12}[a-z0-9_+/=.-]*)|"
        "\\b((sk-|gh[pousr]_|github_pat_|glpat-|xox[bp]-|hooks.slack.com/)[a-z0-9_/-]{16,})";
    regex_t compiled;
    regmatch_t found[GROUPS];
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE) != 0) {
        abort(); /* Out of memory. */
    }
    for (const char *end = text + strlen(text);
         (found[0] = (regmatch_t){0, (regoff_t)(end - text)},
         regexec(&compiled, text, GROUPS, found, REG_STARTEND) == 0);) {
        bool is_password = found[PASSWORD].rm_so >= 0;
        regmatch_t part = found[is_password                      ? PASSWORD
                                : found[AFTER_A_WORD].rm_so >= 0 ? AFTER_A_WORD
                                                                 : WITH_A_PREFIX];
        bool goes = is_password || has_digits(text + part.rm_so, (size_t)(part.rm_eo - part.rm_so));
        buffer_append(out, text, (size_t)(goes ? part.rm_so : part.rm_eo));
        buffer_append_text(out, goes ? "withheld" : "");
        text += part.rm_eo;
    }
    buffer_append_text(out, text);
    regfree(&compiled);
}

void credential_filter_finish(struct credential_filter *filter)
{
    strings_finish(&filter->left_out);
    buffer_finish(&filter->commands);
}
