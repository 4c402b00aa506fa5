#include "agentd/ui/screen/picker.h"

#include "agentd/ui/screen/keys.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_ENTRIES = 200,
    AGE_COLUMNS = 13,
    OUTCOME_COLUMNS = 13,
    ID_COLUMNS = SESSION_ID_SIZE + 1
};

static bool is_run(const struct session_record *record)
{
    return text_equal(json_string(record->start, "kind"), "run");
}

static const char *parent_of(const struct session_record *record)
{
    return json_string(json_get(record->start, "parent"), "session");
}

/* A parent is older than its child, so one pass backwards finds the first of a line. */
static void add_entry(struct picker *picker, const struct session_records *all, size_t last)
{
    const struct session_record *record = &all->items[last];
    const struct session_record *first = record;
    for (size_t index = last; parent_of(first) != NULL && index-- > 0;) {
        first = text_equal(all->items[index].id, parent_of(first)) ? &all->items[index] : first;
    }
    const char *title = cJSON_GetStringValue(cJSON_GetArrayItem(json_get(first->start, "argv"), 1));
    struct picker_entry *entry = ARRAY_PUSH(picker->entries, picker->count);
    text_copy(entry->id, sizeof(entry->id), record->id);
    entry->title = xasprintf("%s%s", title != NULL ? title : "",
                             json_is_true(first->start, "argv_cut") ? "…" : "");
    entry->outcome =
        xstrdup(record->outcome != NULL ? record->outcome : session_status_name(record->status));
    entry->started_ms = record->started_ms;
}

int picker_open(struct picker *picker, const char *root, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORDS struct session_records all = {0};
    AUTO_STRINGS struct strings continued = {0};
    if (host_place_find(&place, error) < 0 || host_list_sessions(&place, root, &all, error) < 0) {
        return -1;
    }
    for (size_t index = all.count; index-- > 0 && picker->count < MOST_ENTRIES;) {
        const struct session_record *record = &all.items[index];
        if (is_run(record) && !strings_contain(&continued, record->id)) {
            add_entry(picker, &all, index);
        }
        if (is_run(record) && parent_of(record) != NULL) {
            strings_add(&continued, parent_of(record));
        }
    }
    return picker->count > 0 ? 0 : error_set(error, "this project has no conversation to resume");
}

void picker_press(struct picker *picker, int code)
{
    size_t stride = code == PRESS_UP || code == PRESS_DOWN    ? 1
                    : code == PRESS_HOME || code == PRESS_END ? picker->count
                                                              : (size_t)picker->height;
    if (code == PRESS_UP || code == PRESS_PAGE_UP || code == PRESS_HOME) {
        picker->chosen -= stride < picker->chosen ? stride : picker->chosen;
    } else if (code == PRESS_DOWN || code == PRESS_PAGE_DOWN || code == PRESS_END) {
        picker->chosen += stride;
        picker->chosen = picker->chosen < picker->count ? picker->chosen : picker->count - 1;
    }
}

static char *describe_age(int64_t started_ms)
{
    int64_t minutes = (clock_now_ms() - started_ms) / 60000;
    if (minutes < 1) {
        return xstrdup("just now");
    }
    if (minutes < 60) {
        return xasprintf("%" PRId64 " min ago", minutes);
    }
    return minutes < 48 * 60 ? xasprintf("%" PRId64 " h ago", minutes / 60)
                             : xasprintf("%" PRId64 " days ago", minutes / (24 * 60));
}

/* The title keeps at least half of the row, and the columns after it drop out from the right. */
static void draw_entry(const struct picker_entry *entry, int row, int width, bool chosen)
{
    AUTO_FREE char *age = describe_age(entry->started_ms);
    const char *cells[] = {age, entry->outcome, entry->id};
    const int widths[] = {AGE_COLUMNS, OUTCOME_COLUMNS, ID_COLUMNS};
    int column = width;
    size_t count = 0;
    while (count < ARRAY_LENGTH(cells) && column - widths[count] >= width / 2) {
        column -= widths[count++];
    }
    enum ink ink = chosen ? INK_SELECTED : INK_PLAIN;
    screen_fill(row, 0, width, ink, " ");
    int start = screen_put(row, 0, width, ink, chosen ? " › " : "   ");
    screen_put_clipped(row, start, column - 2, ink, entry->title);
    for (size_t index = 0; index < count; column += widths[index++]) {
        screen_put(row, column, column + widths[index] - 1, chosen ? ink : INK_DIM, cells[index]);
    }
}

void picker_draw(struct picker *picker, struct area area)
{
    int heading_rows = area.height >= 10 ? 3 : 1;
    picker->height = area.height - heading_rows;
    int heading = area.top + heading_rows / 2;
    int column = screen_put(heading, 1, area.width, INK_BOLD, "Resume a conversation");
    screen_put_right(heading, column + 2, area.width - 1, INK_DIM, "Enter resumes · Esc goes back");
    size_t first = picker->chosen - picker->chosen % (size_t)picker->height;
    for (int row = 0; row < picker->height && first + (size_t)row < picker->count; row++) {
        size_t index = first + (size_t)row;
        draw_entry(&picker->entries[index], area.top + heading_rows + row, area.width,
                   index == picker->chosen);
    }
}

void picker_close(struct picker *picker)
{
    for (size_t index = 0; index < picker->count; index++) {
        free(picker->entries[index].title);
        free(picker->entries[index].outcome);
    }
    free(picker->entries);
    *picker = (struct picker){0};
}
