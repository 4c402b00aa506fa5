#include "agentd/host/main/import.h"

#include "agentd/host/fleet/fleet.h"
#include "agentd/host/fleet/mirror.h"
#include "agentd/state/host_client.h"
#include "agentd/state/managed.h"
#include "common/cli/output.h"

#include <errno.h>
#include <inttypes.h>

static int import_directly(const struct host_place *place, const cJSON *files, int64_t *release,
                           struct error *error)
{
    struct managed_account account = {0};
    AUTO_FLEET struct fleet *fleet = NULL;
    if (place->managed && (managed_find_account(&account, error) < 0 ||
                           managed_become(account, NULL, 0, error) < 0)) {
        return -1;
    }
    return fleet_open(place->directory, &fleet, error) < 0
               ? -1
               : fleet_import(fleet, files, release, error);
}

int import_run(const struct cli_call *call, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {.is_served = true, .managed = managed_is_on()};
    AUTO_JSON cJSON *files = NULL;
    if (managed_choose_state(cli_value(call, "state"), &place.directory, error) < 0 ||
        mirror_read(call->arguments.items[0], &files, error) < 0) {
        return -1;
    }
    int64_t release = 0;
    int result = host_import(&place, files, &release, error);
    if (result < 0 && error->number == ECONNREFUSED) {
        error_clear(error);
        result = import_directly(&place, files, &release, error);
    }
    if (result < 0) {
        return error_wrap(error, "cannot import %s", call->arguments.items[0]);
    }
    output_line("Release %" PRId64 " is in force.", release);
    return 0;
}
