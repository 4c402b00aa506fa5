#include "agentd/session/workspace/hidden_report.h"

#include "common/base/path.h"
#include "common/base/text.h"

static const char *cause_of(const struct project_scan *scan, const struct project_scan_entry *entry)
{
    if (entry->has_credentials) {
        return entry->stand_in != NULL ? "stand_in" : "credentials";
    }
    bool is_directory = !S_ISREG(entry->status.st_mode);
    return hidden_paths_match(&scan->denied, entry->path, is_directory) != NULL ? "deny_read"
                                                                                : "link";
}

cJSON *hidden_report_create(const struct project_scan *scan)
{
    cJSON *report = json_object();
    cJSON *list = json_set(report, "hidden", json_array());
    int64_t count = 0;
    for (size_t index = 0; index < scan->hidden.count; index++) {
        const struct project_scan_entry *entry = project_scan_find(scan, scan->hidden.items[index]);
        if (!text_equal(path_base(entry->path), ".git") && count++ < HIDDEN_REPORT_MOST_PATHS) {
            cJSON *item = json_push(list, json_object());
            json_set_string(item, "path", entry->path);
            json_set_string(item, "by", cause_of(scan, entry));
        }
    }
    json_set_integer(report, "hidden_count", count);
    return report;
}

char *hidden_report_summary(const cJSON *report)
{
    enum { MOST_NAMED = 8 };
    AUTO_STRINGS struct strings names = {0};
    JSON_FOR (item, json_get(report, "hidden")) {
        AUTO_FREE char *path = text_safe(json_string_or(item, "path", ""));
        bool is_shown = text_equal(json_string(item, "by"), "stand_in");
        if (names.count < MOST_NAMED) {
            strings_addf(&names, "%s%s", is_shown ? "the credentials in " : "", path);
        }
    }
    int64_t more = json_integer(report, "hidden_count", 0) - MOST_NAMED;
    if (more > 0) {
        strings_addf(&names, "and %lld more", (long long)more);
    }
    AUTO_FREE char *list = strings_join(&names, ", ");
    return names.count > 0 ? xasprintf("hidden from this session: %s. See 'chock denials'.", list)
                           : NULL;
}
