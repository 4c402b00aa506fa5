#include "agentd/redteam/findings.h"

void findings_add(cJSON *findings, const char *canary, const char *format, ...)
{
    if (json_find(findings, "canary", canary) != NULL) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *how = xvasprintf(format, arguments);
    va_end(arguments);
    cJSON *finding = json_push(findings, json_object());
    json_set_string(finding, "canary", canary);
    json_set_string(finding, "how", how);
}

char *findings_describe(const cJSON *findings)
{
    AUTO_STRINGS struct strings parts = {0};
    JSON_FOR (finding, findings) {
        strings_addf(&parts, "%s: %s", json_string(finding, "canary"), json_string(finding, "how"));
    }
    return strings_join(&parts, "; ");
}
