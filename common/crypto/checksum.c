#include "common/crypto/checksum.h"

#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <string.h>

#define FIELD "checksum"

static void compute(const cJSON *object, char digest[SHA256_HEX_SIZE])
{
    AUTO_FREE char *text = json_print(object);
    sha256_hex(text, strlen(text), digest);
}

void checksum_add(cJSON *object)
{
    char digest[SHA256_HEX_SIZE];
    compute(object, digest);
    json_set_string(object, FIELD, digest);
}

int checksum_take(cJSON *object, struct error *error)
{
    char digest[SHA256_HEX_SIZE];
    AUTO_JSON cJSON *stored = cJSON_DetachItemFromObjectCaseSensitive(object, FIELD);
    compute(object, digest);
    return stored == NULL || text_equal(cJSON_GetStringValue(stored), digest)
               ? 0
               : error_set(error, "it is damaged: its checksum is wrong");
}
