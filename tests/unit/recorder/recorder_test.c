#include "agentd/host/recorder/recorder.h"
#include "agentd/host/recorder/seal_ledger.h"
#include "agentd/host/recorder/session_requests.h"
#include "agentd/state/session_logs.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/evidence/head.h"
#include "common/evidence/log.h"
#include "common/history/session_id.h"
#include "tests/unit/evidence/evidence.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#define OPENING "{'type':'session.start','kind':'exec','project':'/project'}"
#define DECISION "{'type':'decision','action':'exec','permitted':true}"
#define CLOSING "{'type':'session.end','outcome':'finished'}"

static struct {
    char *directory;
    struct signer *signer;
    struct recorder_device device;
    bool spool_is_full;
    struct strings shipped;
} host;

static int ship(void *context, const char *envelope, size_t length, struct error *error)
{
    (void)context;
    if (host.spool_is_full) {
        return error_set(error, "the spool is full");
    }
    strings_addf(&host.shipped, "%.*s", (int)length, envelope);
    return 0;
}

static int set_up(void **state)
{
    (void)state;
    host.directory = mkdtemp(xstrdup("/tmp/chock-recorder-XXXXXX"));
    host.signer = signer_generate();
    host.spool_is_full = false;
    host.device = (struct recorder_device){
        .directory = host.directory,
        .signer = host.signer,
        .id = "laptop",
        .custody = "user",
        .ship = ship,
    };
    return host.directory != NULL ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    AUTO_FREE char *directory = host.directory;
    signer_release(&host.signer);
    strings_finish(&host.shipped);
    return tree_remove(directory, &(struct error){0});
}

/* A link with a real recorder on a thread at its other end. */
struct session {
    char id[SESSION_ID_SIZE];
    struct recorder_link *link;
    pthread_t recorder;
    int channel;
};

static void *record(void *argument)
{
    AUTO_CLOSE int channel = ((struct session *)argument)->channel;
    AUTO_SESSION_INFO struct session_info info = {.user = xstrdup("developer")};
    recorder_serve(channel, &host.device, &info, &(struct error){0});
    return NULL;
}

static void connect_session(struct session *session)
{
    struct error error = {0};
    int ends[2];
    assert_ok(channel_pair(ends, &error));
    session->channel = ends[0];
    assert_int_equal(pthread_create(&session->recorder, NULL, record, session), 0);
    assert_ok(recorder_link_create(ends[1], &session->link, &error));
    memcpy(session->id, recorder_link_info(session->link)->session, SESSION_ID_SIZE);
}

static void disconnect(struct session *session)
{
    recorder_link_destroy(session->link);
    pthread_join(session->recorder, NULL);
}

static int append(struct session *session, const char *text, struct error *error)
{
    AUTO_JSON cJSON *event = quoted_json(text);
    return recorder_link_append(session->link, event, error);
}

static int seal_with(struct session *session, const char *text, struct error *error)
{
    AUTO_JSON cJSON *event = quoted_json(text);
    return recorder_link_seal(session->link, event, error);
}

static void start(struct session *session)
{
    struct error error = {0};
    connect_session(session);
    assert_ok(append(session, OPENING, &error));
}

static int fold(void *summary, const cJSON *event, struct error *error)
{
    (void)error;
    summary_add(summary, event, json_string(event, "ts"));
    return 0;
}

/* Also checks that the statement is exactly what a fold of the log on disk gives. */
static void read_verified(const struct session *session, struct seal *seal)
{
    struct error error = {0};
    AUTO_FREE char *log_path = logs_path(host.directory, session->id, LOGS_LOG);
    AUTO_FREE char *seal_path = logs_path(host.directory, session->id, LOGS_SEAL);
    AUTO_BUFFER struct buffer envelope = {0};
    assert_ok(file_read(seal_path, SEAL_LIMIT, &envelope, &error));
    assert_ok(
        seal_verify(envelope.data, envelope.length, signer_public_key(host.signer), seal, &error));
    assert_true(strings_contain(&host.shipped, envelope.data));

    AUTO_CLOSE int log = open(log_path, O_RDONLY | O_CLOEXEC);
    AUTO_SUMMARY struct summary *summary = summary_create();
    struct log_scan scan = {.visit = fold, .context = summary};
    assert_ok(log_scan(log, &scan, &error));
    assert_int_equal(scan.verdict.kind, VERDICT_INTACT);
    AUTO_JSON cJSON *statement = summary_statement(summary, &scan.chain);
    assert_true(cJSON_Compare(statement, seal->statement, true));
}

#define HOSTED(test) TEST_WITH(test, set_up, tear_down)

HOSTED(a_dropped_link_is_sealed_as_killed)
{
    struct error error = {0};
    struct session session;
    AUTO_SEAL struct seal seal = {0};
    start(&session);
    assert_ok(append(&session, DECISION, &error));
    assert_ok(recorder_link_sync(session.link, &error));
    assert_fails(recorder_recover(&host.device, session.id, &error), "still running");
    disconnect(&session);
    read_verified(&session, &seal);
    assert_string_equal(seal.outcome, "killed");
    assert_int_equal(seal.events, 3);
    assert_false(seal.recovered);
    assert_fails(recorder_recover(&host.device, session.id, &error), "already sealed");
}

HOSTED(a_session_cannot_set_what_the_recorder_vouches_for)
{
    const char *const fields[] = {"seq",  "prev",    "ts",  "version", "session", "device",
                                  "user", "custody", "org", "release", "owner",   "ceilings"};
    struct error error = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++) {
        struct session session;
        AUTO_FREE char *event =
            xasprintf("{'type':'session.start','project':'/project','%s':1}", fields[index]);
        connect_session(&session);
        assert_fails(append(&session, event, &error), fields[index]);
        assert_fails(append(&session, OPENING, &error), fields[index]);
        disconnect(&session);
    }
    AUTO_STRINGS struct strings sessions = {0};
    assert_ok(logs_list(host.directory, &sessions, &error));
    assert_int_equal(sessions.count, 0);
}

HOSTED(a_refused_event_ends_the_session_as_failed)
{
    static const char *const cases[][2] = {
        {OPENING, "in the middle"},
        {CLOSING, "in the middle"},
        {"{'kind':'x'}", "\"type\" is missing"},
        {"{'type':'x','ts':'yesterday'}", "may not set"},
        {"{'type':'ceiling','name':'org.zon','sha256':'00'}", "no such ceiling"},
        {"{'type':'session.end','outcome':'finished','sequence':9}", "only the recorder"},
        {"{'type':'session.end'}", "outcome"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        struct error error = {0};
        struct session session;
        AUTO_SEAL struct seal seal = {0};
        start(&session);
        assert_fails((index < 5 ? append : seal_with)(&session, cases[index][0], &error),
                     cases[index][1]);
        disconnect(&session);
        read_verified(&session, &seal);
        assert_string_equal(seal.outcome, "failed");
        assert_int_equal(seal.events, 2);
    }
}

HOSTED(a_failed_write_is_final_and_the_log_is_recovered)
{
    struct error error = {0};
    struct session session;
    struct rlimit usual;
    AUTO_SEAL struct seal seal = {0};
    AUTO_BUFFER struct buffer log = {0};
    start(&session);
    assert_ok(file_read(recorder_link_info(session.link)->log_path, 4096, &log, &error));
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){log.length + 10, usual.rlim_max});
    int result = append(&session, DECISION, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(result, "File too large");
    assert_fails(append(&session, DECISION, &error), "File too large");
    assert_fails(seal_with(&session, CLOSING, &error), "File too large");
    disconnect(&session);
    assert_int_equal(host.shipped.count, 0);

    struct recorder_device other = host.device;
    other.id = "another";
    assert_fails(recorder_recover(&other, session.id, &error), "another key");
    assert_ok(recorder_recover(&host.device, session.id, &error));
    read_verified(&session, &seal);
    assert_true(seal.recovered);
    assert_string_equal(seal.outcome, "crashed");
    assert_int_equal(seal.events, 2);
}

HOSTED(a_seal_that_missed_the_spool_is_shipped_by_the_next_to_take_the_lock)
{
    struct error error = {0};
    struct session session;
    AUTO_SEAL struct seal seal = {0};
    AUTO_SEAL_LEDGER struct seal_ledger ledger = {0};
    start(&session);
    host.spool_is_full = true;
    assert_fails(seal_with(&session, CLOSING, &error), "the spool is full");
    disconnect(&session);
    host.spool_is_full = false;
    assert_ok(seal_ledger_open(&host.device, &ledger, &error));
    read_verified(&session, &seal);
    assert_string_equal(ledger.last.digest, seal.digest);
    assert_false(seal.recovered);
}

HOSTED(concurrent_seals_form_one_sequence_that_outlives_its_record)
{
    enum { COUNT = 9 };
    struct error error = {0};
    struct session sessions[COUNT];
    struct seal seals[COUNT + 1] = {0};
    for (size_t index = 0; index < COUNT; index++) {
        start(&sessions[index]);
    }
    for (size_t index = 1; index < COUNT; index++) {
        recorder_link_destroy(STEAL(sessions[index].link));
    }
    for (size_t index = 1; index < COUNT; index++) {
        disconnect(&sessions[index]);
    }
    AUTO_FREE char *last = path_join(host.directory, "seal-last.json");
    assert_ok(file_replace(last, "damaged", 7, 0600, &error));
    disconnect(&sessions[0]);

    for (size_t index = 0; index < COUNT; index++) {
        struct seal seal = {0};
        read_verified(&sessions[index], &seal);
        assert_in_range(seal.sequence, 1, COUNT);
        assert_null(seals[seal.sequence].statement);
        seals[seal.sequence] = seal;
    }
    for (size_t index = COUNT; index > 0; index--) {
        assert_string_equal(index > 1 ? seals[index].previous : "", seals[index - 1].digest);
        seal_finish(&seals[index]);
    }
}

static void ship_head(void *context, const char *envelope, size_t length)
{
    ship(context, envelope, length, &(struct error){0});
}

static void assert_last_head(const struct recorder *recorder, size_t shipped, int64_t events)
{
    struct error error = {0};
    AUTO_HEAD struct head head = {0};
    assert_int_equal(host.shipped.count, shipped);
    assert_ok(head_verify(host.shipped.items[shipped - 1], signer_public_key(host.signer), &head,
                          &error));
    assert_int_equal(head.chain.count, events);
    assert_string_equal(head.chain.head, recorder_head(recorder));
}

HOSTED(a_head_is_shipped_at_the_start_and_each_minute_that_the_log_grows)
{
    const int64_t minute = RECORDER_HEAD_EVERY_MS;
    struct error error = {0};
    char id[SESSION_ID_SIZE];
    session_id_generate(id);
    struct session_info info = {.session = id};
    AUTO_JSON cJSON *opening = quoted_json(OPENING);
    AUTO_JSON cJSON *decision = quoted_json(DECISION);
    host.device.ship_head = ship_head;
    AUTO_RECORDER struct recorder *recorder = recorder_create(&host.device, &info);
    assert_ok(recorder_append(recorder, opening, &error));
    assert_int_equal(recorder_pulse(recorder, minute), 0);
    assert_last_head(recorder, 1, 1);

    assert_ok(recorder_append(recorder, decision, &error));
    assert_int_equal(recorder_pulse(recorder, 2 * minute - 1), 2 * minute);
    assert_ok(recorder_append(recorder, decision, &error));
    assert_int_equal(recorder_pulse(recorder, 2 * minute), 0);
    assert_int_equal(recorder_pulse(recorder, 9 * minute), 0);
    assert_last_head(recorder, 2, 3);
}
