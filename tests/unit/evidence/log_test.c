#include "common/base/file.h"
#include "common/evidence/log.h"
#include "common/evidence/skim.h"
#include "common/history/session_id.h"
#include "tests/unit/evidence/evidence.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SAMPLE_LINES = 5 };

static void make_sample(struct sample *sample)
{
    sample_start(sample);
    for (int index = 0; index < SAMPLE_LINES - 2; index++) {
        sample_add(sample, "{'type':'note','text':'words'}");
    }
    sample_seal(sample);
}

static struct log_seal seal_of(const struct sample *sample)
{
    return (struct log_seal){SESSION,
                             sample->envelope.data,
                             sample->envelope.length,
                             signer_public_key(sample->signer),
                             NULL,
                             NULL};
}

static void expect(const struct buffer *log, struct log_seal seal, enum verdict_kind kind,
                   int64_t line)
{
    struct error error = {0};
    struct verdict verdict = {0};
    AUTO_CLOSE int fd = memfd_create("log", MFD_CLOEXEC);
    assert_ok(fd_write_all(fd, log->data, log->length, &error));
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_ok(log_verify(fd, &seal, &verdict, &error));
    assert_string_equal(verdict_name(verdict.kind), verdict_name(kind));
    assert_int_equal(verdict.line, line);
}

TEST(a_change_to_any_byte_is_blamed_on_its_own_line)
{
    AUTO_SAMPLE struct sample sample;
    make_sample(&sample);
    expect(&sample.log, seal_of(&sample), VERDICT_INTACT, 0);
    int64_t line = 1;
    for (size_t offset = 0; offset < sample.log.length; offset++) {
        char *byte = &sample.log.data[offset];
        if (*byte == '\n') {
            line++;
            continue;
        }
        *byte ^= 1;
        expect(&sample.log, seal_of(&sample), VERDICT_EDITED, line);
        *byte ^= 1;
    }
    assert_int_equal(line, SAMPLE_LINES + 1);
}

TEST(a_cut_at_any_byte_is_a_cut_tail_or_a_torn_line)
{
    AUTO_SAMPLE struct sample sample;
    make_sample(&sample);
    int64_t line = SAMPLE_LINES;
    while (sample.log.length > 0) {
        buffer_truncate(&sample.log, sample.log.length - 1);
        bool whole = sample.log.length == 0 || sample.log.data[sample.log.length - 1] == '\n';
        expect(&sample.log, seal_of(&sample), whole ? VERDICT_TRUNCATED : VERDICT_TORN, line);
        line -= whole;
    }
}

TEST(anything_after_the_sealed_head_is_an_addition)
{
    AUTO_SAMPLE struct sample sample;
    make_sample(&sample);
    sample_add(&sample, "{'type':'note'}");
    expect(&sample.log, seal_of(&sample), VERDICT_EXTENDED, SAMPLE_LINES + 1);
    buffer_truncate(&sample.log, sample.log.length - 3);
    expect(&sample.log, seal_of(&sample), VERDICT_EXTENDED, SAMPLE_LINES + 1);
}

TEST(a_rewritten_chain_does_not_reach_the_sealed_head)
{
    AUTO_SAMPLE struct sample sample;
    AUTO_SAMPLE struct sample forged;
    make_sample(&sample);
    sample_start(&forged);
    for (int index = 1; index < SAMPLE_LINES; index++) {
        sample_add(&forged, "{'type':'note'}");
    }
    expect(&forged.log, seal_of(&sample), VERDICT_EDITED, SAMPLE_LINES);
}

TEST(a_chain_admits_its_own_opening_and_no_other)
{
    static const int64_t counts[] = {0, 1, 9, 10, 101, 4294967296, 999999999999999999};
    static const char *const others[] = {"", "00", "+0", "-0", " 0", "0.0", "18446744073709551616"};
    struct chain chain;
    chain_init(&chain);
    for (size_t index = 0; index < ARRAY_LENGTH(others); index++) {
        AUTO_FREE char *line =
            xasprintf("{\"seq\":%s,\"prev\":\"%s\",\"a\":1}", others[index], chain.head);
        assert_false(chain_admits(&chain, line, strlen(line)));
    }
    for (size_t index = 0; index < ARRAY_LENGTH(counts); index++) {
        char opening[CHAIN_OPENING_SIZE];
        chain.count = counts[index];
        size_t length = chain_opening(&chain, opening);
        assert_true(chain_admits(&chain, opening, length));
        for (size_t offset = 0; offset < length; offset++) {
            assert_false(chain_admits(&chain, opening, offset));
            opening[offset] ^= 1;
            assert_false(chain_admits(&chain, opening, length));
            opening[offset] ^= 1;
        }
    }
}

static int overlook(void *context, const cJSON *event, struct error *error)
{
    (void)context;
    (void)event;
    (void)error;
    return 0;
}

/* Lines of every size, and one that covers a whole stretch. */
static void make_long_log(struct buffer *log, struct chain *chain, uint64_t *seed)
{
    struct error error = {0};
    chain_init(chain);
    while (log->length < 5 * SKIM_STRETCH_BYTES) {
        int size = chain->count == 200 ? 2 * SKIM_STRETCH_BYTES + 9000
                                       : (int)unit_random(seed, 1U << unit_random(seed, 18));
        AUTO_FREE char *text = xasprintf("%*s", size, "");
        AUTO_JSON cJSON *event = json_object();
        AUTO_BUFFER struct buffer line = {0};
        json_set_string(event, "type", text);
        assert_ok(chain_extend(chain, event, "now", &line, &error));
        buffer_append(log, line.data, line.length);
    }
}

/* Changes a "prev" or a text, repeats or drops a line, or cuts the file, near a stretch's edge. */
static void damage(int fd, const struct buffer *log, unsigned how, uint64_t *seed)
{
    size_t step = SKIM_STRETCH_BYTES + log->length / SKIM_MOST_STRETCHES;
    size_t edge =
        (1 + unit_random(seed, 4)) * step - unit_random(seed, 2) * unit_random(seed, 60000);
    const char *line = strchr(log->data + edge, '\n') + 1;
    const char *before = (const char *)memrchr(log->data, '\n', edge) + 1;
    off_t at = line - log->data;
    if (how == 0) {
        assert_int_equal(pwrite(fd, "x", 1, at + 30), 1);
    } else if (how == 1) {
        assert_int_equal(pwrite(fd, "x", 1, at - 4), 1);
    } else if (how == 2) {
        assert_true(pwrite(fd, before, strlen(before), at) > 0);
    } else if (how == 3) {
        assert_true(pwrite(fd, line, strlen(line), before - log->data) > 0);
    } else if (how == 4) {
        assert_int_equal(ftruncate(fd, at - unit_random(seed, 2)), 0);
    }
}

/* With a visitor the log is read line by line, which is the measure here. */
TEST(skimming_changes_no_verdict)
{
    struct error error = {0};
    uint64_t seed = 1;
    struct chain whole;
    AUTO_BUFFER struct buffer log = {0};
    make_long_log(&log, &whole, &seed);
    for (unsigned round = 0; round < 42; round++) {
        AUTO_CLOSE int fd = memfd_create("log", MFD_CLOEXEC);
        struct chain sealed = whole;
        assert_ok(fd_write_all(fd, log.data, log.length, &error));
        damage(fd, &log, round % 7, &seed);
        sealed.count =
            round % 7 == 5 ? 1 + unit_random(&seed, (unsigned)whole.count - 1) : whole.count;
        struct log_scan scans[] = {{.sealed = &sealed}, {.sealed = &sealed, .visit = overlook}};
        for (size_t index = 0; index < ARRAY_LENGTH(scans); index++) {
            assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
            assert_ok(log_scan(fd, &scans[index], &error));
        }
        assert_int_equal(scans[0].verdict.kind == VERDICT_INTACT, round % 7 == 6);
        assert_string_equal(scans[0].verdict.reason.message, scans[1].verdict.reason.message);
        assert_string_equal(scans[0].chain.head, scans[1].chain.head);
        assert_int_equal(scans[0].length, scans[1].length);

        struct chain skimmed;
        chain_init(&skimmed);
        assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
        assert_true(round % 7 != 6 || skim_chain(fd, &skimmed, INT64_MAX) == (int64_t)log.length);
    }
}

TEST(faults_of_the_seal_are_told_apart)
{
    AUTO_SAMPLE struct sample sample;
    AUTO_SIGNER struct signer *stranger = signer_generate();
    make_sample(&sample);
    struct log_seal seal = seal_of(&sample);
    seal.envelope = NULL;
    expect(&sample.log, seal, VERDICT_UNSEALED, 0);

    seal = seal_of(&sample);
    seal.session = "h0123456789abc";
    expect(&sample.log, seal, VERDICT_WRONG_SESSION, 0);

    seal = seal_of(&sample);
    seal.trusted = signer_public_key(stranger);
    expect(&sample.log, seal, VERDICT_UNTRUSTED_KEY, 0);
    seal.trusted = NULL;
    expect(&sample.log, seal, VERDICT_UNTRUSTED_KEY, 0);

    seal = seal_of(&sample);
    seal.envelope_length /= 2;
    expect(&sample.log, seal, VERDICT_MALFORMED_SEAL, 0);

    char *digit = strstr(sample.envelope.data, "\"payload\":\"") + 40;
    *digit = *digit == 'A' ? 'B' : 'A';
    expect(&sample.log, seal_of(&sample), VERDICT_BAD_SIGNATURE, 0);
}

static cJSON *padded_event(size_t length)
{
    AUTO_FREE char *text = memset(xmalloc(length + 1), 'x', length);
    cJSON *event = quoted_json("{'type':'note'}");
    json_set_string(event, "text", text);
    return event;
}

TEST(writer_and_reader_agree_on_the_line_limit)
{
    struct error error = {0};
    AUTO_BUFFER struct buffer line = {0};
    struct chain chain;
    chain_init(&chain);
    AUTO_JSON cJSON *empty = padded_event(0);
    assert_ok(chain_extend(&chain, empty, TIME, &line, &error));
    AUTO_JSON cJSON *longest = padded_event(CHAIN_LINE_LIMIT - line.length);
    AUTO_JSON cJSON *over = padded_event(CHAIN_LINE_LIMIT - line.length + 1);

    chain_init(&chain);
    assert_fails(chain_extend(&chain, over, TIME, &line, &error), "over the log's limit");
    expect(&line, (struct log_seal){0}, VERDICT_EDITED, 1);
    assert_ok(chain_extend(&chain, longest, TIME, &line, &error));
    expect(&line, (struct log_seal){0}, VERDICT_UNSEALED, 0);
}

TEST(lines_of_any_length_survive_the_reader)
{
    uint64_t seed = 1;
    AUTO_SAMPLE struct sample sample;
    sample_start(&sample);
    for (int index = 0; index < 200; index++) {
        int width = (int)unit_random(&seed, 1U << unit_random(&seed, 19));
        AUTO_FREE char *event = xasprintf("{'type':'note','text':'%*s'}", width, "");
        sample_add(&sample, event);
    }
    sample_seal(&sample);
    expect(&sample.log, seal_of(&sample), VERDICT_INTACT, 0);
}

TEST(session_ids_are_valid_and_never_look_like_commits)
{
    for (int index = 0; index < 1000; index++) {
        char id[SESSION_ID_SIZE];
        session_id_generate(id);
        assert_true(session_id_is_valid(id));
        assert_int_equal(strspn(id, "0123456789abcdef"), 0);
    }
    const char *const bad[] = {
        NULL, "", "last", "a0123456789abc", "g0123456789abcd", "g0123456789/.."};
    for (size_t index = 0; index < ARRAY_LENGTH(bad); index++) {
        assert_false(session_id_is_valid(bad[index]));
    }
}
