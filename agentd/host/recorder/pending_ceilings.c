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
        struct pending_ceiling *arrival = &pending->items[index];
        if (text_equal(arrival->name, name) && text_equal(arrival->sha256, digest)) {
            return arrival;
        }
    }
    return NULL;
}

static bool was_in_welcome(const struct session_info *info, const struct link_ceiling *ceiling)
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
        struct pending_ceiling arrival = {.release = current.release};
        sha256_hex(ceiling->text, strlen(ceiling->text), arrival.sha256);
        if (was_in_welcome(info, ceiling) || find(pending, ceiling->name, arrival.sha256)) {
            continue;
        }
        arrival.name = STEAL(ceiling->name);
        arrival.text = STEAL(ceiling->text);
        *ARRAY_PUSH(pending->items, pending->count) = arrival;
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
        const struct pending_ceiling *arrival = &pending->items[index];
        if (arrival->text != NULL) {
            json_set_bytes(json_push(list, pending_ceiling_event(arrival)), "text", arrival->text);
        }
    }
}

struct pending_ceiling *pending_ceilings_find(const struct pending_ceilings *pending,
                                              const cJSON *event)
{
    return find(pending, json_string(event, "name"), json_string(event, "sha256"));
}

void pending_ceilings_settle(struct pending_ceilings *pending, struct pending_ceiling *arrival)
{
    free(STEAL(arrival->text));
    for (size_t index = 0; index < pending->count; index++) {
        if (pending->items[index].text != NULL) {
            return;
        }
    }
    pending->deadline_ms = 0;
}

cJSON *pending_ceiling_event(const struct pending_ceiling *arrival)
{
    cJSON *event = message_body(EVENT_CEILING);
    json_set_integer(event, "release", arrival->release);
    json_set_string(event, "name", arrival->name);
    json_set_string(event, "sha256", arrival->sha256);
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
