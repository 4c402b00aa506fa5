/* The forms of a report that people read. All its text is untrusted, in both. */
#include "policyd/audit/report.h"

#include "common/base/text.h"
#include "common/cli/output.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MARKDOWN_BYTES = 60000 }; /* A comment on GitHub holds 65,536 characters. */

/* Makes untrusted text fit for where it is going. */
typedef char *quoter(const char *text);

static bool passes(const cJSON *item)
{
    return text_equal(json_string(item, "result"), "pass");
}

static char *as_words(const char *name)
{
    char *words = xstrdup(name);
    for (char *gap = strchr(words, '_'); gap != NULL; gap = strchr(gap, '_')) {
        *gap = ' ';
    }
    return words;
}

static char *describe_outcome(const cJSON *report)
{
    if (passes(report)) {
        return xstrdup("passed");
    }
    return xstrdup(text_equal(json_string(report, "result"), "violation")
                       ? "failed"
                       : "undecided, for lack of evidence");
}

static char *describe_counts(const cJSON *report)
{
    AUTO_STRINGS struct strings parts = {0};
    const cJSON *counts = json_get(report, "counts");
    JSON_FOR (count, counts) {
        AUTO_FREE char *words = as_words(count->string);
        if (count->valueint > 0) {
            strings_addf(&parts, "%d %s", count->valueint, words);
        }
    }
    return parts.count > 0 ? strings_join(&parts, ", ") : xstrdup("the range has no commits");
}

/* Appends each string of an array, or that `field` of each object. */
static void append_each(struct buffer *out, const cJSON *array, const char *field, quoter *quote)
{
    JSON_FOR (item, array) {
        AUTO_FREE char *text =
            quote(field != NULL ? json_string_or(item, field, "?") : item->valuestring);
        buffer_printf(out, "%s%s", item != array->child ? " and " : "", text);
    }
}

static char *describe_approval(const cJSON *session, quoter *quote)
{
    struct buffer out = {0};
    const cJSON *approvers = json_get(session, "approvers");
    if (approvers->child == NULL) {
        return xstrdup("allowed by policy");
    }
    buffer_append_text(&out, json_is_true(session, "approved_by_person") ? "approved by "
                                                                         : "partly approved by ");
    append_each(&out, approvers, NULL, quote);
    return buffer_steal(&out);
}

/* Two lines: who did the work, and what vouches for that. */
static void describe_session(const cJSON *session, quoter *quote, struct strings *lines)
{
    AUTO_BUFFER struct buffer line = {0};
    AUTO_FREE char *id = quote(json_string(session, "id"));
    AUTO_FREE char *approval = describe_approval(session, quote);
    buffer_printf(&line, "session %s, ", id);
    buffer_append_text(&line, json_get(session, "models")->child != NULL ? "model "
                                                                         : "no model on record");
    append_each(&line, json_get(session, "models"), NULL, quote);
    buffer_printf(&line, ", %s", approval);
    if (json_string(session, "applied_in") != NULL) {
        buffer_printf(&line, " in session %s", json_string(session, "applied_in"));
    }
    strings_add(lines, line.data);

    AUTO_FREE char *owner = quote(json_string_or(session, "owner", "no named owner"));
    buffer_truncate(&line, 0);
    append_each(&line, json_get(session, "ceilings"), "name", quote);
    strings_addf(lines, "ceiling %s of release %" PRId64 ", device of %s, %s custody, %s key",
                 buffer_text(&line), json_integer(session, "release", 0), owner,
                 json_string(session, "custody"), json_string(session, "key_level"));
}

static void add_sentences(struct strings *lines, const char *label, const cJSON *array,
                          quoter *quote)
{
    JSON_FOR (item, array) {
        AUTO_FREE char *text = quote(item->valuestring);
        strings_addf(lines, "%s: %s", label, text);
    }
}

static void describe_commit(const cJSON *commit, quoter *quote, struct strings *lines)
{
    const cJSON *sessions = json_get(commit, "sessions");
    if (json_string(commit, "reason") != NULL) {
        AUTO_FREE char *reason = quote(json_string(commit, "reason"));
        strings_add(lines, reason);
    }
    JSON_FOR (session, sessions) {
        describe_session(session, quote, lines);
    }
    add_sentences(lines, "violation", json_get(commit, "violations"), quote);
    add_sentences(lines, "note", json_get(commit, "notes"), quote);
}

static enum output_style style_of(const cJSON *item)
{
    if (!passes(item)) {
        return text_equal(json_string(item, "result"), "violation") ? STYLE_BAD : STYLE_WARNING;
    }
    return text_equal(json_string(item, "status"), "unattested") ? STYLE_PLAIN : STYLE_GOOD;
}

void report_print_text(const cJSON *report)
{
    const cJSON *commits = json_get(report, "commits");
    const char *plain = output_style(stdout, STYLE_PLAIN);
    JSON_FOR (commit, commits) {
        AUTO_FREE char *status = as_words(json_string(commit, "status"));
        printf("%.12s  %s%-11s%s  ", json_string(commit, "id"),
               output_style(stdout, style_of(commit)), status, plain);
        output_line("%s", json_string(commit, "subject"));
        AUTO_STRINGS struct strings lines = {0};
        describe_commit(commit, xstrdup, &lines);
        for (size_t index = 0; index < lines.count; index++) {
            output_line("    %s", lines.items[index]);
        }
    }
    AUTO_FREE char *outcome = describe_outcome(report);
    AUTO_FREE char *counts = describe_counts(report);
    printf("%sAudit %s%s: %s.\n", output_style(stdout, style_of(report)), outcome, plain, counts);
}

/* Whether Markdown, and what a forge adds to it, can only take the text for words. */
static bool is_plain_prose(const char *text)
{
    for (; *text != '\0'; text++) {
        bool ends_word = strchr(".:", *text) != NULL && (text[1] == ' ' || text[1] == '\0');
        if (!isalnum((unsigned char)*text) && strchr(" ,;'", *text) == NULL && !ends_word) {
            return false;
        }
    }
    return true;
}

/* Nothing in a code span is a link, a mention or markup. Two characters could end the span. */
static char *quote_markdown(const char *text)
{
    AUTO_FREE char *safe = text_safe(text);
    if (is_plain_prose(safe)) {
        return STEAL(safe);
    }
    struct buffer out = {0};
    buffer_append_byte(&out, '`');
    for (const char *letter = safe; *letter != '\0'; letter++) {
        if (*letter == '`' || *letter == '|') {
            buffer_printf(&out, "\\x%02x", *letter);
        } else {
            buffer_append_byte(&out, *letter);
        }
    }
    buffer_append_byte(&out, '`');
    return buffer_steal(&out);
}

static char *make_row(const cJSON *commit)
{
    AUTO_STRINGS struct strings lines = {0};
    describe_commit(commit, quote_markdown, &lines);
    AUTO_FREE char *details = strings_join(&lines, "<br>");
    AUTO_FREE char *subject = quote_markdown(json_string(commit, "subject"));
    AUTO_FREE char *status = as_words(json_string(commit, "status"));
    const char *bold = passes(commit) ? "" : "**";
    return xasprintf("| %.12s | %s | %s%s%s | %s |\n", json_string(commit, "id"), subject, bold,
                     status, bold, details);
}

/* Commits that fail come first, so that they are not the ones left out. */
void report_print_markdown(const cJSON *report)
{
    AUTO_FREE char *outcome = describe_outcome(report);
    AUTO_FREE char *counts = describe_counts(report);
    AUTO_BUFFER struct buffer rows = {.limit = MARKDOWN_BYTES};
    const cJSON *commits = json_get(report, "commits");
    size_t left_out = 0;
    for (int passing = 0; passing < 2; passing++) {
        JSON_FOR (commit, commits) {
            if (passes(commit) == (passing == 1)) {
                AUTO_FREE char *row = make_row(commit);
                left_out += !buffer_append_text(&rows, row);
            }
        }
    }
    printf("### Chock audit %s\n\n%.12s..%.12s: %s.\n", outcome, json_string(report, "base"),
           json_string(report, "head"), counts);
    if (rows.length > 0) {
        printf("\n| Commit | Subject | Status | Evidence |\n|---|---|---|---|\n%s", rows.data);
    }
    if (left_out > 0) {
        printf("\n%zu more commits are not shown. `--json` lists them all.\n", left_out);
    }
}
