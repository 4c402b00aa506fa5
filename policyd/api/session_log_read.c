#include "policyd/api/session_log_read.h"

#include "common/http/api.h"
#include "policyd/store/seals.h"
#include "policyd/store/shipped_logs.h"

#include <string.h>

/* Parsed JSON can be forty times its text. A page ends once it holds this much, too. */
enum { EVENT_LIMIT = 1 << 20 };

/* Starts the answer with the state of the log. Without "seal", a session means its first seal. */
static int find_log(struct request *request, struct shipped_log *log, struct error *error)
{
    struct database *database = request->server->database;
    const char *session = json_string(request->query, "session");
    AUTO_JSON cJSON *seals = NULL;
    if (session == NULL) {
        return request_fail(request, 400, error, "the parameter 'session' is missing");
    }
    if (store_seals_of_session(database, session, json_string(request->query, "seal"), &seals,
                               error) < 0) {
        return -1;
    }
    if (seals->child == NULL) {
        return request_fail(request, 404, error, "no seal has arrived for session %.64s", session);
    }
    if (store_find_log(database, json_integer(seals->child, "number", 0), log, error) < 0) {
        return -1;
    }
    json_set_string(request_answer(request), "log", shipped_state_name(log->state));
    return 0;
}

/* One instant, so that a log cannot expire in the middle of an answer. */
static int read_consistently(struct request *request,
                             int (*answer)(struct request *, struct error *), struct error *error)
{
    struct database *database = request->server->database;
    if (database_begin_reading(database, error) < 0) {
        return -1;
    }
    return database_end(database, answer(request, error), error);
}

static int answer_piece(struct request *request, struct error *error)
{
    struct shipped_log log = {0};
    int64_t piece = 0;
    AUTO_FREE char *packed = NULL;
    if (find_log(request, &log, error) < 0) {
        return -1;
    }
    if (log.state != SHIPPED_COMPLETE) {
        return 0;
    }
    if (request_number(request, "piece", 0, log.pieces - 1, &piece, error) < 0 ||
        store_packed_piece(request->server->database, &log, piece, &packed, error) < 0) {
        return -1;
    }
    json_set_integer(request->answer, "size", log.size);
    json_set_string(request->answer, "data", packed);
    return 0;
}

int handle_log_piece(struct request *request, struct error *error)
{
    return read_consistently(request, answer_piece, error);
}

struct reader {
    struct database *database;
    struct shipped_log log;
    int64_t piece; /* The next to unpack. */
    int64_t lines; /* How many end before `start`. */
    struct buffer text;
    size_t start;
};

static void reader_finish(struct reader *reader)
{
    buffer_finish(&reader->text);
}

/* Gives the text up to the next newline, which must exist. It is valid until the next call. */
static int next_line(struct reader *reader, const char **line, size_t *length, struct error *error)
{
    for (;;) {
        const char *start = buffer_text(&reader->text) + reader->start;
        const char *newline = memchr(start, '\n', reader->text.length - reader->start);
        if (newline != NULL) {
            *line = start;
            *length = (size_t)(newline - start);
            reader->start += *length + 1;
            reader->lines++;
            return 0;
        }
        buffer_consume(&reader->text, reader->start);
        reader->start = 0;
        if (store_read_piece(reader->database, &reader->log, reader->piece++, &reader->text,
                             error) < 0) {
            return -1;
        }
    }
}

/* The chain vouches for a line's bytes, and not for their being an event. */
static cJSON *make_event(int64_t seq, const char *line, size_t length)
{
    cJSON *event = NULL;
    if (length <= EVENT_LIMIT && json_parse(line, length, &event, &(struct error){0}) == 0) {
        return event;
    }
    event = json_object();
    json_set_integer(event, "seq", seq);
    json_set_string(event, "type", length > EVENT_LIMIT ? "line.too_long" : "line.unreadable");
    json_set_integer(event, "bytes", (int64_t)length);
    return event;
}

static int answer_events(struct request *request, struct error *error)
{
    CLEANUP(reader_finish) struct reader reader = {.database = request->server->database};
    struct list_page page;
    if (request_page(request, API_MAX_PAGE, &page, error) < 0 ||
        find_log(request, &reader.log, error) < 0) {
        return -1;
    }
    cJSON *items = json_set(request->answer, "items", json_array());
    json_set(request->answer, "next", NULL);
    int64_t count = reader.log.chain.count;
    if (reader.log.state != SHIPPED_COMPLETE || page.after >= count) {
        return 0;
    }
    if (store_locate_line(reader.database, reader.log.seal, page.after, &reader.piece,
                          &reader.lines, error) < 0) {
        return -1;
    }
    for (size_t taken = 0;
         reader.lines < count && reader.lines < page.after + page.limit && taken < EVENT_LIMIT;) {
        const char *line = NULL;
        size_t length = 0;
        if (next_line(&reader, &line, &length, error) < 0) {
            return -1;
        }
        if (reader.lines > page.after) {
            json_push(items, make_event(reader.lines - 1, line, length));
            taken += length;
        }
    }
    if (reader.lines < count) {
        json_set_integer(request->answer, "next", reader.lines);
    }
    return 0;
}

int handle_log_events(struct request *request, struct error *error)
{
    return read_consistently(request, answer_events, error);
}
