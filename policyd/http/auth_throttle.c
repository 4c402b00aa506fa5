#include "policyd/http/auth_throttle.h"

#include "common/base/clock.h"
#include "policyd/http/throttle.h"

enum { DELAY_MS = 1000 };

bool auth_throttle_delay(struct request *request)
{
    if (request->status != 401 ||
        throttle_admit(request->server->throttle, "unauthenticated", request->peer)) {
        return false;
    }
    AUTO_FREE char *message = xasprintf("too many failed requests from this address. This one: %s",
                                        json_string_or(request->answer, "error", "refused"));
    json_set_string(request->answer, "error", message);
    request->status = 429;
    request->hold_until_ms = clock_monotonic_ms() + DELAY_MS;
    return true;
}
