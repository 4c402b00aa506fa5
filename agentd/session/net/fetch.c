#include "agentd/session/net/fetch.h"

#include "agentd/session/net/outbound_route.h"
#include "common/base/text.h"
#include "common/http/url.h"
#include "common/policy/action.h"

#include <stdlib.h>

static int receive(void *context, const char *bytes, size_t length, struct error *error)
{
    struct fetched *fetched = context;
    size_t room = FETCH_LIMIT - fetched->body.length;
    buffer_append(&fetched->body, bytes, length < room ? length : room);
    fetched->is_cut = length > room;
    return fetched->is_cut ? error_set(error, "the answer is too large") : 0;
}

static int send_one(const struct permit *permit, const char *action, const struct http_url *url,
                    struct fetched *fetched, struct http_response *response, struct error *error)
{
    AUTO_OUTBOUND_ROUTE struct outbound_route route = {0};
    if (outbound_route_find(permit, action, &(struct host_port){url->host, url->port}, &route,
                            error) < 0) {
        return -1;
    }
    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    struct http_request request = outbound_route_request(&route);
    request.url = url->text;
    request.response_limit = 2 * FETCH_LIMIT;
    request.timeout_ms = FETCH_TIMEOUT_MS;
    request.receive = receive;
    request.context = fetched;
    if (http_client_send(client, &request, response, error) == 0) {
        return 0;
    }
    if (!fetched->is_cut) {
        error->kind = ERROR_NETWORK;
        return error_wrap(error, "cannot fetch from %s", url->host.name);
    }
    error_clear(error);
    response->status = 200;
    return 0;
}

static int fetch_one(const struct oversight *oversight, struct gate_request key,
                     const struct http_url *url, struct fetched *fetched,
                     struct http_response *response, struct error *error)
{
    AUTO_FREE char *action = policy_host_action(ACTION_FETCH, &url->host, 0);
    AUTO_FREE char *object = outbound_route_object(&(struct host_port){url->host, url->port});
    AUTO_PERMIT struct permit *permit = NULL;
    key.action = action;
    key.fetch_port = url->port;
    key.subject = url->text;
    key.object = object;
    if (gate_pass(oversight->gate, &key, &permit, error) < 0 ||
        recorder_link_sync(oversight->link, error) < 0) {
        return -1;
    }
    struct error failure = {0};
    int result = send_one(permit, action, url, fetched, response, &failure);
    AUTO_JSON cJSON *event = outbound_route_event(action, &failure);
    json_set_string(event, "url", url->text);
    json_set_integer(event, "status", response->status);
    if (recorder_link_append(oversight->link, event, error) < 0) {
        return -1;
    }
    return result < 0 ? error_set(error, "%s", failure.message) : 0;
}

int fetch_url(const struct oversight *oversight, struct gate_request key, const char *url,
              struct fetched *fetched, struct error *error)
{
    AUTO_FREE char *next = xstrdup(url);
    for (int redirects = 0; redirects <= FETCH_MOST_REDIRECTS; redirects++) {
        AUTO_HTTP_URL struct http_url parsed = {0};
        AUTO_HTTP_RESPONSE struct http_response response = {0};
        if (http_url_parse(next, fetched->url, &parsed, error) < 0 ||
            fetch_one(oversight, key, &parsed, fetched, &response, error) < 0) {
            return redirects > 0 ? error_wrap(error, "after a redirect to %.200s", next) : -1;
        }
        free(fetched->url);
        fetched->url = STEAL(parsed.text);
        fetched->status = response.status;
        const char *location = http_response_header(&response, "location");
        if (response.status / 100 != 3 || location == NULL) {
            buffer_append(&fetched->body, response.body.data, response.body.length);
            return 0;
        }
        text_replace(&next, location);
    }
    return error_set(error, "there were more than %d redirects", FETCH_MOST_REDIRECTS);
}

void fetched_finish(struct fetched *fetched)
{
    free(STEAL(fetched->url));
    buffer_finish(&fetched->body);
}
