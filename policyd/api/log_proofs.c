#include "policyd/api/log_proofs.h"

#include "common/http/api.h"
#include "policyd/log/log_reader.h"
#include "policyd/releases/server_keys.h"
#include "policyd/store/log_entries.h"

#include <inttypes.h>
#include <string.h>

enum { PAGE_BYTES = 8 << 20 };

int handle_log(struct request *request, struct error *error)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    AUTO_LOG_READER struct log_reader earlier = {0};
    int64_t since = 0;
    int64_t until = INT64_MAX;
    if (request_number(request, "since", 0, INT64_MAX, &since, error) < 0 ||
        request_number(request, "until", 0, INT64_MAX, &until, error) < 0 ||
        log_reader_open_for_request(request, 0, &reader, error) < 0) {
        return -1;
    }
    int64_t size = reader.tree.edge.size;
    cJSON *answer = request_answer(request);
    json_set_integer(answer, "size", size);
    json_set_string(answer, "checkpoint", reader.checkpoint);
    if (reader.checkpoint == NULL) {
        json_set(answer, "key", server_keys_first_log_key(request->server));
    }
    if (until < size && log_reader_open_unsigned(reader.database, until, &earlier, error) < 0) {
        return -1;
    }
    return log_reader_prove_growth(until < size ? &earlier : &reader, since, answer, error);
}

int handle_log_entries(struct request *request, struct error *error)
{
    int64_t first = 0;
    int64_t limit = API_MAX_PAGE;
    if (request_number(request, "first", 0, INT64_MAX - API_MAX_PAGE, &first, error) < 0 ||
        request_number(request, "limit", 1, API_MAX_PAGE, &limit, error) < 0) {
        return -1;
    }
    cJSON *items = json_set(request_answer(request), "items", json_array());
    size_t bytes = 0;
    for (int64_t index = first; index < first + limit && bytes < PAGE_BYTES; index++) {
        cJSON *item = NULL;
        if (store_entry_with_record(request->server->database, index, &item, error) < 0) {
            return -1;
        }
        if (item == NULL) {
            break;
        }
        bytes += strlen(json_string_or(json_push(items, item), "record", ""));
    }
    return 0;
}

int handle_log_receipt(struct request *request, struct error *error)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    int64_t index = -1;
    if (request_number(request, "index", 0, INT64_MAX, &index, error) < 0 ||
        log_reader_open_for_request(request, 0, &reader, error) < 0) {
        return -1;
    }
    if (index < 0) {
        return request_fail(request, 400, error, "give the 'index' of an entry");
    }
    if (reader.checkpoint == NULL) {
        return request_fail(request, 409, error,
                            "no release names a log key: run 'chockctl renew'");
    }
    if (index >= reader.tree.edge.size) {
        return request_fail(request, 404, error, "the log has no entry %" PRId64, index);
    }
    return log_reader_receipt_at(&reader, index, request_answer(request), "receipt", error);
}
