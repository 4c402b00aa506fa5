#include "common/evidence/verdict.h"

void verdict_set(struct verdict *verdict, enum verdict_kind kind, int64_t line, const char *format,
                 ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    verdict->kind = kind;
    verdict->line = line;
    error_record(&verdict->reason, "%s", reason);
}

const char *verdict_name(enum verdict_kind kind)
{
    static const char *const names[] = {
        [VERDICT_UNCHECKED] = "unchecked",
        [VERDICT_INTACT] = "intact",
        [VERDICT_EDITED] = "edited",
        [VERDICT_TRUNCATED] = "truncated",
        [VERDICT_EXTENDED] = "extended",
        [VERDICT_TORN] = "torn",
        [VERDICT_UNSEALED] = "unsealed",
        [VERDICT_MALFORMED_SEAL] = "malformed_seal",
        [VERDICT_BAD_SIGNATURE] = "bad_signature",
        [VERDICT_UNTRUSTED_KEY] = "untrusted_key",
        [VERDICT_WRONG_SESSION] = "wrong_session",
    };
    return names[kind];
}
