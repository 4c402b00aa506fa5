/* What a session process and its helper receive: a start, then requests and plans. */
#include "agentd/protocol/session_info.h"
#include "agentd/protocol/start_request.h"
#include "agentd/session/main/caller.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "sandbox/plan.h"
#include "tests/fuzz/fuzz.h"

static void try_plan(const cJSON *body)
{
    AUTO_PLAN struct sandbox_plan plan = {0};
    AUTO_PLAN struct sandbox_plan again = {0};
    if (plan_from_json(body, &plan, IGNORED) == 0) {
        AUTO_JSON cJSON *written = plan_to_json(&plan);
        REQUIRE(plan_from_json(written, &again, IGNORED) == 0);
        AUTO_JSON cJSON *rewritten = plan_to_json(&again);
        REQUIRE(fuzz_same_json(written, rewritten));
    }
}

static void try_start(const cJSON *body)
{
    CLEANUP(start_request_finish) struct start_request start = {0};
    if (start_request_read(body, &start, IGNORED) == 0) {
        caller_restrict_environment(&start.environment);
        for (size_t index = 0; index < start.environment.count; index++) {
            REQUIRE(!text_starts_with(start.environment.items[index], "LD_"));
        }
    }
}

void fuzz_one(const char *bytes, size_t length)
{
    int ends[2];
    fuzz_channel(bytes, length, ends);
    AUTO_CLOSE int channel = ends[0];
    fd_close(&ends[1]);
    AUTO_SESSION_INFO struct session_info info = {0};
    session_info_receive(channel, &info, NULL, IGNORED);
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        if (channel_receive(channel, 1 << 16, &message, IGNORED) < 0) {
            return;
        }
        try_plan(message.body);
        try_start(message.body);
    }
}
