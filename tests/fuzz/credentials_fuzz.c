/* A project's file, as settings and as a key. Cleaning its URLs never makes it longer. */
#include "agentd/session/workspace/credential_names.h"
#include "agentd/session/workspace/package_settings.h"
#include "agentd/session/workspace/private_keys.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_FREE char *text = xstrndup(bytes, length);
    AUTO_BUFFER struct buffer cleaned = {0};
    AUTO_BUFFER struct buffer filtered = {0};
    REQUIRE(!private_key_is_in(bytes, length) || !private_key_is_absent_from_pem(bytes, length));
    REQUIRE(package_settings_clean_urls(text, &cleaned) == (cleaned.length < strlen(text)));
    package_settings_filter(".npmrc", text, &filtered);
    credential_name_of(text, false);
}
