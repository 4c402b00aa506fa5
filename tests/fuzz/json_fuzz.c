/* What the strict reader accepts is UTF-8, and survives printing and repair unchanged. */
#include "agentd/session/model/json_repair.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_JSON cJSON *value = fuzz_json(bytes, length);
    AUTO_JSON cJSON *repaired = NULL;
    repair_parse(bytes, length, &repaired, IGNORED);
    REQUIRE((value != NULL) == (json_validate(bytes, length, IGNORED) == 0));
    if (value == NULL) {
        return;
    }
    REQUIRE(text_is_utf8(bytes, length));
    REQUIRE(repaired != NULL && fuzz_same_json(value, repaired));
    AUTO_FREE char *printed = json_print(value);
    AUTO_JSON cJSON *again = fuzz_json(printed, strlen(printed));
    REQUIRE(strchr(printed, '\n') == NULL && again != NULL && fuzz_same_json(value, again));

    AUTO_BUFFER struct buffer canonical = {0};
    AUTO_BUFFER struct buffer canonical_again = {0};
    if (json_write_canonical(&canonical, value, IGNORED) == 0) {
        REQUIRE(json_write_canonical(&canonical_again, again, IGNORED) == 0);
        REQUIRE(text_equal(canonical.data, canonical_again.data));
    }
}
