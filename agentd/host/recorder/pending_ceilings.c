#include "agentd/host/recorder/pending_ceilings.h"

#include "common/base/channel.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/evidence/events.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

static struct pending_ceiling *find(const struct pending_ceilings *pending, const char *name,
                                    const char *digest)
{
    for (size_t index = 0; index < pending->count; index++) {
        struct pending_ceiling *offered = &pending->items[index];
        if (text_equal(offered->name, name) && text_equal(offered->sha256, digest)) {
            return offered;
        }
    }
    return NULL;
}

static bool was_at_start(const struct session_info *info, const struct link_ceiling *ceiling)
{
    for (size_t index = 0; index < info->ceiling_count; index++) {
        if (text_equal(info->ceilings[index].name, ceiling->name) &&
            text_equal(info->ceilings[index].text, ceiling->text)) {
            return true;
        }
    }
    return false;
}

void pending_ceilings_refresh(struct pending_ceilings *pending,
                              const struct recorder_source *source, const struct session_info *info)
{
    AUTO_SESSION_INFO struct session_info current = {0};
    eventfd_read(source->changed, &(eventfd_t){0});
    source->fetch(source->context, &current);
    for (size_t index = 0; index < current.ceiling_count; index++) {
        struct link_ceiling *ceiling = &current.ceilings[index];
        struct pending_ceiling offered = {.release = current.release};
        sha256_hex(ceiling->text, strlen(ceiling->text), offered.sha256);
        if (was_at_start(info, ceiling) || find(pending, ceiling->name, offered.sha256)) {
            continue;
        }
        offered.name = STEAL(ceiling->name);
        offered.text = STEAL(ceiling->text);
        *ARRAY_PUSH(pending->items, pending->count) = offered;
        if (pending->deadline_ms == 0) {
            pending->deadline_ms =
                clock_monotonic_ms() + INT64_C(1000) * PENDING_CEILINGS_PATIENCE_SECONDS;
        }
        eventfd_write(pending->bell, 1);
    }
}

void pending_ceilings_list_waiting(const struct pending_ceilings *pending, cJSON *answer)
{
    cJSON *list = json_set(answer, "ceilings", json_array());
    for (size_t index = 0; index < pending->count; index++) {
        const struct pending_ceiling *offered = &pending->items[index];
        if (offered->text != NULL) {
            json_set_bytes(json_push(list, pending_ceiling_event(offered)), "text", offered->text);
        }
    }
}

struct pending_ceiling *pending_ceilings_find(const struct pending_ceilings *pending,
                                              const cJSON *event)
{
    return find(pending, json_string(event, "name"), json_string(event, "sha256"));
}

void pending_ceilings_settle(struct pending_ceilings *pending, struct pending_ceiling *offered)
{
    free(STEAL(offered->text));
    for (size_t index = 0; index < pending->count; index++) {
        if (pending->items[index].text != NULL) {
            return;
        }
    }
    pending->deadline_ms = 0;
}

cJSON *pending_ceiling_event(const struct pending_ceiling *offered)
{
    cJSON *event = message_body(EVENT_CEILING);
    json_set_integer(event, "release", offered->release);
    json_set_string(event, "name", offered->name);
    json_set_string(event, "sha256", offered->sha256);
    return event;
}

void pending_ceilings_finish(struct pending_ceilings *pending)
{
    for (size_t index = 0; index < pending->count; index++) {
        free(pending->items[index].name);
        free(pending->items[index].text);
    }
    free(pending->items);
    fd_close(&pending->bell);
}
