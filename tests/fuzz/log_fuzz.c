/* A log as it is; then its lines as events, which must chain, scan and show any changed byte. */
#include "common/base/file.h"
#include "common/evidence/log.h"
#include "common/evidence/seal.h"
#include "common/evidence/summary.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

#define TIME "2030-01-31T12:00:00.000Z"

static int fold(void *summary, const cJSON *event, struct error *error)
{
    (void)error;
    summary_add(summary, event, json_string(event, "ts"));
    return 0;
}

static enum verdict_kind judge(const char *bytes, size_t length, const struct chain *sealed)
{
    AUTO_CLOSE int fd = fuzz_file(bytes, length);
    AUTO_SUMMARY struct summary *summary = summary_create();
    struct log_scan scan = {.sealed = sealed, .visit = fold, .context = summary};
    REQUIRE(log_scan(fd, &scan, IGNORED) == 0 && scan.verdict.kind != VERDICT_UNCHECKED);
    REQUIRE(scan.verdict.kind != VERDICT_INTACT || scan.length == (int64_t)length);
    AUTO_JSON cJSON *statement = summary_statement(summary, &scan.chain);
    AUTO_FREE char *printed = json_print(statement);
    REQUIRE(strlen(printed) < SEAL_LIMIT);
    return scan.verdict.kind;
}

void fuzz_one(const char *bytes, size_t length)
{
    judge(bytes, length, NULL);

    AUTO_STRINGS struct strings lines = {0};
    AUTO_BUFFER struct buffer log = {0};
    struct chain chain;
    chain_init(&chain);
    strings_split(&lines, bytes, length, '\n');
    for (size_t index = 0; index < lines.count; index++) {
        AUTO_JSON cJSON *event = fuzz_json(lines.items[index], strlen(lines.items[index]));
        AUTO_BUFFER struct buffer line = {0};
        if (event != NULL && chain_extend(&chain, event, TIME, &line, IGNORED) == 0) {
            buffer_append(&log, line.data, line.length);
        }
    }
    if (chain.count > 0) {
        REQUIRE(judge(log.data, log.length, &chain) == VERDICT_INTACT);
        log.data[length * 31 % log.length] ^= 1;
        REQUIRE(judge(log.data, log.length, &chain) != VERDICT_INTACT);
    }
}
