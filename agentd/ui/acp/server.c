#include "agentd/ui/acp/server.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/ui/acp/agent_requests.h"
#include "agentd/ui/acp/builtin_driver.h"
#include "agentd/ui/acp/methods.h"
#include "agentd/ui/acp/questions.h"
#include "agentd/ui/lines/dialogue.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { PANEL_WATCHED = 4 }; /* The session, and then a wrapped agent's three streams. */

static void hear_editor(void *context, const struct buffer *line)
{
    struct acp_server *server = context;
    cJSON *refusal = NULL;
    AUTO_JSON cJSON *message = wire_parse(line, &refusal);
    if (message == NULL) {
        wire_send(refusal);
    } else if (json_get(message, "method") != NULL) {
        methods_dispatch(server, message);
    } else {
        for (size_t index = 0; index < server->panel_count; index++) {
            questions_take_answer(server->panels[index], message);
            if (server->panels[index]->boundary != NULL) {
                agent_requests_take_answer(server->panels[index], message);
            }
        }
    }
}

static void hear_session(struct panel *panel)
{
    const struct panel_driver *driver = panel->connection->driver;
    AUTO_MESSAGE struct message message = {0};
    struct error error = {0};
    if (channel_receive(panel->session, SESSION_MESSAGE_LIMIT, &message, &error) < 0 ||
        text_equal(message.type, "error") || text_equal(message.type, MESSAGE_DONE)) {
        const char *abrupt = json_string_or(message.body, "message",
                                            "the session ended abruptly; see 'chock sessions'");
        questions_withdraw(panel, NULL);
        fd_close(&panel->session);
        driver->ended(panel, text_equal(message.type, MESSAGE_DONE)
                                 ? json_string(message.body, "error")
                                 : abrupt);
    } else if (text_equal(message.type, MESSAGE_QUESTION)) {
        questions_ask(panel, message.body);
    } else if (text_equal(message.type, MESSAGE_WITHDRAWN)) {
        if (dialogue_withdraws(message.body, panel->question)) {
            questions_withdraw(panel, json_string(message.body, "why"));
        }
    } else if (text_equal(message.type, MESSAGE_NOTE)) {
        const char *text = json_string_or(message.body, "text", "");
        output_note("%s", text);
        if (!text_equal(json_string(message.body, "level"), "status")) {
            panel_note(panel, text, "", NULL);
        }
    } else {
        driver->hear(panel, &message);
    }
}

static void serve_panel(struct panel *panel, const struct pollfd events[PANEL_WATCHED])
{
    if (panel->boundary != NULL) {
        boundary_serve(panel, &events[1]);
    }
    if (events[0].revents != 0) {
        hear_session(panel);
    }
}

/* Frees each panel that has closed, and then takes up the requests that waited for that. */
static void sweep(struct acp_server *server)
{
    for (size_t index = server->panel_count; index-- > 0;) {
        struct panel *panel = server->panels[index];
        if (panel->is_closing && panel->session < 0) {
            panel_end_turn(panel, "cancelled");
            AUTO_JSON cJSON *sequels = STEAL(panel->sequels);
            server->panels[index] = server->panels[--server->panel_count];
            boundary_release(&panel->boundary);
            panel_destroy(panel);
            JSON_FOR (request, sequels) {
                methods_dispatch(server, request);
            }
            index = server->panel_count;
        }
    }
}

/* Returns how long the wait may be. */
static int watch(const struct acp_server *server, struct pollfd *events)
{
    int timeout = -1;
    for (size_t index = 0; index < server->panel_count; index++, events += PANEL_WATCHED) {
        const struct panel *panel = server->panels[index];
        for (size_t slot = 0; slot < PANEL_WATCHED; slot++) {
            events[slot] = (struct pollfd){slot == 0 ? panel->session : -1, POLLIN, 0};
        }
        int left = panel->boundary != NULL ? boundary_watch(panel, &events[1]) : -1;
        timeout = left >= 0 && (timeout < 0 || left < timeout) ? left : timeout;
    }
    return timeout;
}

int acp_serve(const struct start_request *request, struct error *error)
{
    struct acp_server server = {
        .connection = {.request = request,
                       .driver = request->argv.count > 0 ? &boundary_driver : &builtin_driver}};
    AUTO_BUFFER struct buffer line = {.limit = WIRE_MESSAGE_LIMIT};
    bool has_editor = true;
    signal(SIGPIPE, SIG_IGN);
    while (has_editor || server.panel_count > 0) {
        struct pollfd events[1 + ACP_MOST_PANELS * PANEL_WATCHED];
        events[0] = (struct pollfd){has_editor ? STDIN_FILENO : -1, POLLIN, 0};
        int timeout = watch(&server, &events[1]);
        if (poll(events, 1 + server.panel_count * PANEL_WATCHED, timeout) < 0 && errno != EINTR) {
            return error_errno(error, "cannot wait for the editor");
        }
        for (size_t index = 0; index < server.panel_count; index++) {
            serve_panel(server.panels[index], &events[1 + index * PANEL_WATCHED]);
        }
        if (events[0].revents != 0) {
            has_editor = wire_read(&line, STDIN_FILENO, hear_editor, &server) >= 0;
        }
        for (size_t index = 0; index < server.panel_count && !has_editor; index++) {
            json_release(&server.panels[index]->sequels);
            methods_close(server.panels[index]);
        }
        sweep(&server);
    }
    return 0;
}
