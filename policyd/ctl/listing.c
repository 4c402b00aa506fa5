#include "policyd/ctl/listing.h"

#include "common/base/encoding.h"
#include "common/cli/output.h"
#include "common/cli/table.h"
#include "policyd/ctl/profile.h"

#include <inttypes.h>
#include <string.h>

const struct cli_option listing_options[] = {
    {.name = "json", .help = "print a JSON array"},
    {0},
};

void listing_add_parameter(struct buffer *path, const char *name, const char *value)
{
    if (value != NULL) {
        AUTO_FREE char *encoded = percent_encode(value, "");
        buffer_printf(path, "%c%s=%s", strchr(buffer_text(path), '?') != NULL ? '&' : '?', name,
                      encoded);
    }
}

int listing_each(const struct api *api, const struct listing *listing,
                 void (*visit)(const cJSON *item, void *context), void *context,
                 struct error *error)
{
    uint64_t left = listing->limit != 0 ? listing->limit : UINT64_MAX;
    for (int64_t after = 0;;) {
        AUTO_BUFFER struct buffer target = {0};
        buffer_printf(&target, "%s%cafter=%" PRId64, listing->path,
                      strchr(listing->path, '?') != NULL ? '&' : '?', after);
        if (left < API_MAX_PAGE) {
            buffer_printf(&target, "&limit=%" PRIu64, left);
        }
        AUTO_JSON cJSON *page = NULL;
        cJSON *items = NULL;
        if (api_call(api, target.data, NULL, &page, error) < 0 ||
            json_need_array(page, "items", &items, error) < 0) {
            return -1;
        }
        for (const cJSON *item = items->child; item != NULL && left > 0; item = item->next) {
            visit(item, context);
            left--;
        }
        int64_t next = json_integer(page, "next", 0);
        bool advances = listing->descends ? next > 0 && (after == 0 || next < after) : next > after;
        if (!advances || left == 0) {
            return 0;
        }
        after = next;
    }
}

static void collect(const cJSON *item, void *all)
{
    json_push(all, json_copy(item));
}

int listing_fetch(const struct api *api, const char *path, cJSON *all, struct error *error)
{
    return listing_each(api, &(struct listing){.path = path}, collect, all, error);
}

static void add_cell(struct table *table, const cJSON *item, const char *field)
{
    const cJSON *value = json_get(item, field);
    AUTO_STRINGS struct strings list = {0};
    struct error not_a_list = {0};
    if (cJSON_IsString(value)) {
        table_add(table, "%s", value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        table_add(table, "%" PRId64, json_integer(item, field, 0));
    } else if (json_need_strings(item, field, &list, &not_a_list) == 0 && list.count > 0) {
        AUTO_FREE char *joined = strings_join(&list, ",");
        table_add(table, "%s", joined);
    } else {
        table_add(table, "-");
    }
}

static void print_table(const cJSON *items, const struct listing_column *columns)
{
    AUTO_STRINGS struct strings headings = {0};
    for (const struct listing_column *column = columns; column->heading != NULL; column++) {
        strings_add(&headings, column->heading);
    }
    AUTO_TABLE struct table table = {0};
    table_init(&table, strings_vector(&headings));
    JSON_FOR (item, items) {
        for (const struct listing_column *column = columns; column->heading != NULL; column++) {
            add_cell(&table, item, column->field);
        }
    }
    table_print(&table);
}

int listing_print(const struct cli_call *call, const struct listing *listing, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JSON cJSON *items = json_array();
    if (profile_open(call, &profile, error) < 0 ||
        listing_each(&profile.api, listing, collect, items, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "json")) {
        output_json(items);
    } else if (items->child == NULL) {
        output_note("%s", listing->if_empty);
    } else {
        print_table(items, listing->columns);
    }
    return 0;
}

int listing_run(const struct cli_call *call, const char *path, const struct listing_column *columns,
                const char *if_empty, struct error *error)
{
    const struct listing listing = {.path = path, .columns = columns, .if_empty = if_empty};
    return listing_print(call, &listing, error);
}

int listing_post(const struct cli_call *call, const char *path, const cJSON *body,
                 struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JSON cJSON *answer = NULL;
    if (profile_open(call, &profile, error) < 0) {
        return -1;
    }
    return api_call(&profile.api, path, body, &answer, error);
}
