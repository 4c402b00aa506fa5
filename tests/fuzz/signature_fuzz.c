/* Signature-Input, Signature and a target, one to a line. Only our own signature verifies. */
#include "common/base/text.h"
#include "common/http/signature.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_STRINGS struct strings lines = {0};
    AUTO_HTTP_SIGNATURE struct http_signature given = {0};
    strings_split(&lines, bytes, length, '\n');
    if (lines.count < 3 ||
        http_signature_parse(lines.items[0], lines.items[1], &given, IGNORED) < 0) {
        return;
    }
    const struct public_key *key = signer_public_key(fuzz_signer());
    const struct public_key other_kind = {.algorithm = KEY_P256, .length = KEY_P256_SIZE};
    struct http_signed_parts parts = {"POST", "example.com", lines.items[2], "sha-256=::"};
    int64_t now_ms = given.created_s * 1000;
    REQUIRE(http_signature_verify(&given, &parts, key, now_ms, IGNORED) < 0);
    REQUIRE(http_signature_verify(&given, &parts, &other_kind, now_ms, IGNORED) < 0);

    AUTO_STRINGS struct strings headers = {0};
    AUTO_HTTP_SIGNATURE struct http_signature own = {0};
    REQUIRE(http_signature_add(&parts, fuzz_signer(), given.key_id, now_ms, &headers, IGNORED) ==
            0);
    REQUIRE(http_signature_parse(strchr(headers.items[1], ' ') + 1,
                                 strchr(headers.items[2], ' ') + 1, &own, IGNORED) == 0);
    REQUIRE(text_equal(own.key_id, given.key_id));
    REQUIRE(http_signature_verify(&own, &parts, key, now_ms, IGNORED) == 0);
    REQUIRE((http_signature_verify(&own, &parts, key, 0, IGNORED) == 0) ==
            (own.created_s <= HTTP_SIGNATURE_WINDOW_S));
    parts.method = "PUT";
    REQUIRE(http_signature_verify(&own, &parts, key, now_ms, IGNORED) < 0);
}
