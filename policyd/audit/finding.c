#include "policyd/audit/finding.h"

#include <stdlib.h>

void finding_set(struct finding *finding, enum commit_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(finding->reason);
    finding->reason = xvasprintf(format, arguments);
    finding->status = status;
    va_end(arguments);
}

enum audit_result finding_result(const struct finding *finding)
{
    if (finding->status == COMMIT_MISMATCH || finding->violations.count > 0) {
        return AUDIT_VIOLATION;
    }
    return finding->status == COMMIT_UNAVAILABLE ? AUDIT_UNAVAILABLE : AUDIT_PASS;
}

enum audit_result findings_result(const struct findings *findings)
{
    enum audit_result worst = AUDIT_PASS;
    for (size_t index = 0; index < findings->count && worst != AUDIT_VIOLATION; index++) {
        enum audit_result result = finding_result(&findings->items[index]);
        worst = result != AUDIT_PASS ? result : worst;
    }
    return worst;
}

bool findings_await_seal(const struct findings *findings)
{
    for (size_t index = 0; index < findings->count; index++) {
        if (findings->items[index].awaits_seal) {
            return true;
        }
    }
    return false;
}

void findings_finish(struct findings *findings)
{
    for (size_t index = 0; index < findings->count; index++) {
        struct finding *finding = &findings->items[index];
        free(finding->reason);
        free(finding->sources);
        strings_finish(&finding->violations);
        strings_finish(&finding->notes);
    }
    free(findings->items);
    *findings = (struct findings){0};
}
