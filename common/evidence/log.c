#include "common/evidence/log.h"

#include "common/base/text.h"
#include "common/evidence/lines.h"
#include "common/evidence/seal.h"
#include "common/evidence/skim.h"

#include <inttypes.h>
#include <string.h>

/* An opening ends with the previous line's hash, a quote and a comma. */
enum { PREV_FIELD_SIZE = SHA256_HEX_SIZE - 1 + 2 };

struct walk {
    struct log_scan *scan;
    struct lines lines;
    struct sha256_stream *hash;
};

static bool opens_with(const struct line *line, const char *opening, size_t length)
{
    return line->length >= length && memcmp(line->text, opening, length) == 0;
}

static bool at_sealed_end(const struct log_scan *scan, const struct chain *chain)
{
    return scan->sealed != NULL && chain->count == scan->sealed->count;
}

/*
 * A line's "prev" is not the hash of the line before, so one of the two changed. It was this one if
 * whatever follows vouches for it once its "prev" is put right.
 */
static int blame_link(struct walk *walk, const struct line *line, struct error *error)
{
    struct log_scan *scan = walk->scan;
    struct chain repaired = scan->chain;
    char opening[CHAIN_OPENING_SIZE];
    size_t length = chain_opening(&repaired, opening);
    sha256_stream_add(walk->hash, opening, length);
    sha256_stream_add(walk->hash, line->text + length, line->length - length);
    chain_advance(&repaired, walk->hash);

    struct line next;
    if (lines_next(&walk->lines, &next, error) < 0) {
        return -1;
    }
    length = chain_opening(&repaired, opening);
    bool vouched = at_sealed_end(scan, &repaired) ? text_equal(repaired.head, scan->sealed->head)
                                                  : opens_with(&next, opening, length);
    int64_t number = repaired.count;
    if (vouched || number == 1) {
        verdict_set(&scan->verdict, VERDICT_EDITED, number,
                    "line %" PRId64 " was edited: its \"prev\" was changed", number);
    } else {
        verdict_set(&scan->verdict, VERDICT_EDITED, number - 1,
                    "line %" PRId64 " was edited: its hash is not the \"prev\" of line %" PRId64,
                    number - 1, number);
    }
    return 0;
}

/* Explains a line that does not open as it must. */
static int blame_opening(struct walk *walk, const struct line *line, struct error *error)
{
    struct log_scan *scan = walk->scan;
    char opening[CHAIN_OPENING_SIZE];
    size_t length = chain_opening(&scan->chain, opening);
    if (line->length >= length && opens_with(line, opening, length - PREV_FIELD_SIZE)) {
        return blame_link(walk, line, error);
    }
    int64_t number = scan->chain.count + 1;
    verdict_set(&scan->verdict, VERDICT_EDITED, number,
                "line %" PRId64 " was edited, or lines were removed, added or moved there: "
                "it must open with {\"seq\":%" PRId64 ",\"prev\":",
                number, number - 1);
    return 0;
}

/* Gives the verdict where the whole lines run out, or the seal says that they should. */
static void judge_end(struct log_scan *scan, const struct line *line)
{
    struct verdict *verdict = &scan->verdict;
    int64_t count = scan->chain.count;
    bool sealed_here = at_sealed_end(scan, &scan->chain);
    if (sealed_here && !text_equal(scan->chain.head, scan->sealed->head)) {
        verdict_set(verdict, VERDICT_EDITED, count,
                    "line %" PRId64 " was edited, or the chain was rewritten up to it: "
                    "its hash is not the sealed head",
                    count);
    } else if (sealed_here && line->kind != LINE_NONE) {
        verdict_set(verdict, VERDICT_EXTENDED, count + 1,
                    "line %" PRId64 " was added after the seal", count + 1);
    } else if (line->kind == LINE_TOO_LONG) {
        verdict_set(verdict, VERDICT_EDITED, count + 1,
                    "line %" PRId64 " was edited: it is over the limit of %d bytes", count + 1,
                    CHAIN_LINE_LIMIT);
    } else if (line->kind == LINE_TORN) {
        verdict_set(verdict, VERDICT_TORN, count + 1,
                    "line %" PRId64 ", the last, is torn: it stops before its newline", count + 1);
    } else if (scan->sealed != NULL && !sealed_here) {
        verdict_set(verdict, VERDICT_TRUNCATED, count + 1,
                    "the tail was cut off from line %" PRId64 ": the seal covers %" PRId64
                    " lines and the log has %" PRId64,
                    count + 1, scan->sealed->count, count);
    } else {
        verdict->kind = VERDICT_INTACT;
    }
}

static int visit_line(struct log_scan *scan, const struct line *line, struct error *error)
{
    AUTO_JSON cJSON *event = NULL;
    struct error fault = {0};
    const char *text = NULL;
    if (json_parse(line->text, line->length, &event, &fault) < 0 ||
        json_need_string(event, "ts", &text, &fault) < 0 ||
        json_need_string(event, "type", &text, &fault) < 0) {
        int64_t number = scan->chain.count + 1;
        verdict_set(&scan->verdict, VERDICT_EDITED, number,
                    "line %" PRId64 " was edited: it is not an event (%s)", number, fault.message);
        return 0;
    }
    return scan->visit(scan->context, event, error);
}

/* Takes in one line, or gives the verdict. */
static int step(struct walk *walk, struct error *error)
{
    struct log_scan *scan = walk->scan;
    struct line line;
    if (lines_next(&walk->lines, &line, error) < 0) {
        return -1;
    }
    if (line.kind != LINE_WHOLE || at_sealed_end(scan, &scan->chain)) {
        judge_end(scan, &line);
        return 0;
    }
    if (!chain_admits(&scan->chain, line.text, line.length)) {
        return blame_opening(walk, &line, error);
    }
    if (scan->visit != NULL && visit_line(scan, &line, error) < 0) {
        return -1;
    }
    if (scan->verdict.kind == VERDICT_UNCHECKED) {
        sha256_stream_add(walk->hash, line.text, line.length);
        chain_advance(&scan->chain, walk->hash);
        scan->length += (int64_t)line.length + 1;
    }
    return 0;
}

int log_scan(int fd, struct log_scan *scan, struct error *error)
{
    struct walk walk = {.scan = scan, .lines = {.fd = fd}, .hash = sha256_stream_create()};
    chain_init(&scan->chain);
    int64_t most = scan->sealed != NULL ? scan->sealed->count : INT64_MAX;
    scan->length = scan->visit == NULL ? skim_chain(fd, &scan->chain, most) : 0;
    scan->verdict = (struct verdict){0};
    int result = 0;
    while (result == 0 && scan->verdict.kind == VERDICT_UNCHECKED) {
        result = step(&walk, error);
    }
    sha256_stream_destroy(walk.hash);
    lines_finish(&walk.lines);
    return result;
}

int log_first_event(int fd, cJSON **event, struct error *error)
{
    AUTO_LINES struct lines lines = {.fd = fd};
    struct line line;
    if (lines_next(&lines, &line, error) < 0) {
        return -1;
    }
    if (line.kind != LINE_WHOLE) {
        return error_set(error, "the log has no whole first line");
    }
    return json_parse(line.text, line.length, event, error);
}

int log_verify(int fd, const struct log_seal *seal, struct verdict *verdict, struct error *error)
{
    AUTO_SEAL struct seal trusted = {0};
    struct chain sealed = {0};
    struct log_scan scan = {.visit = seal->visit, .context = seal->context};
    if (seal->envelope != NULL) {
        struct verdict of_seal = {0};
        seal_judge(seal->envelope, seal->envelope_length, seal->trusted, &trusted, &of_seal);
        if (of_seal.kind == VERDICT_INTACT && !text_equal(trusted.session, seal->session)) {
            verdict_set(&of_seal, VERDICT_WRONG_SESSION, 0,
                        "the seal belongs to another session, %s", trusted.session);
        }
        if (of_seal.kind != VERDICT_INTACT) {
            *verdict = of_seal;
            return 0;
        }
        sealed.count = trusted.events;
        text_copy(sealed.head, sizeof(sealed.head), trusted.head);
        scan.sealed = &sealed;
    }
    if (log_scan(fd, &scan, error) < 0) {
        return -1;
    }
    *verdict = scan.verdict;
    if (verdict->kind == VERDICT_INTACT && seal->envelope == NULL) {
        verdict_set(verdict, VERDICT_UNSEALED, 0,
                    "the seal is missing, so nothing vouches for the log's %" PRId64 " lines",
                    scan.chain.count);
    }
    return 0;
}
