#include "agentd/recorder/arrivals.h"

#include "common/base/channel.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

static struct arrival *find(const struct arrivals *arrivals, const char *name, const char *digest)
{
    for (size_t index = 0; index < arrivals->count; index++) {
        struct arrival *arrival = &arrivals->items[index];
        if (text_equal(arrival->name, name) && text_equal(arrival->sha256, digest)) {
            return arrival;
        }
    }
    return NULL;
}

static bool was_in_welcome(const struct link_welcome *welcome, const struct link_ceiling *ceiling)
{
    for (size_t index = 0; index < welcome->ceiling_count; index++) {
        if (text_equal(welcome->ceilings[index].name, ceiling->name) &&
            text_equal(welcome->ceilings[index].text, ceiling->text)) {
            return true;
        }
    }
    return false;
}

void arrivals_refresh(struct arrivals *arrivals, const struct recorder_source *source,
                      const struct link_welcome *welcome)
{
    AUTO_LINK_WELCOME struct link_welcome current = {0};
    eventfd_read(source->changed, &(eventfd_t){0});
    source->fetch(source->context, &current);
    for (size_t index = 0; index < current.ceiling_count; index++) {
        struct link_ceiling *ceiling = &current.ceilings[index];
        struct arrival arrival = {.release = current.release};
        sha256_hex(ceiling->text, strlen(ceiling->text), arrival.sha256);
        if (was_in_welcome(welcome, ceiling) || find(arrivals, ceiling->name, arrival.sha256)) {
            continue;
        }
        arrival.name = STEAL(ceiling->name);
        arrival.text = STEAL(ceiling->text);
        *ARRAY_PUSH(arrivals->items, arrivals->count) = arrival;
        if (arrivals->deadline_ms == 0) {
            arrivals->deadline_ms =
                clock_monotonic_ms() + INT64_C(1000) * ARRIVALS_PATIENCE_SECONDS;
        }
        eventfd_write(arrivals->bell, 1);
    }
}

void arrivals_list_waiting(const struct arrivals *arrivals, cJSON *answer)
{
    cJSON *list = json_set(answer, "ceilings", json_array());
    for (size_t index = 0; index < arrivals->count; index++) {
        const struct arrival *arrival = &arrivals->items[index];
        if (arrival->text != NULL) {
            json_set_bytes(json_push(list, arrival_event(arrival)), "text", arrival->text);
        }
    }
}

struct arrival *arrivals_find(const struct arrivals *arrivals, const cJSON *event)
{
    return find(arrivals, json_string(event, "name"), json_string(event, "sha256"));
}

void arrivals_settle(struct arrivals *arrivals, struct arrival *arrival)
{
    free(STEAL(arrival->text));
    for (size_t index = 0; index < arrivals->count; index++) {
        if (arrivals->items[index].text != NULL) {
            return;
        }
    }
    arrivals->deadline_ms = 0;
}

cJSON *arrival_event(const struct arrival *arrival)
{
    cJSON *event = message_body("ceiling");
    json_set_integer(event, "release", arrival->release);
    json_set_string(event, "name", arrival->name);
    json_set_string(event, "sha256", arrival->sha256);
    return event;
}

void arrivals_finish(struct arrivals *arrivals)
{
    for (size_t index = 0; index < arrivals->count; index++) {
        free(arrivals->items[index].name);
        free(arrivals->items[index].text);
    }
    free(arrivals->items);
    fd_close(&arrivals->bell);
}
