/* An envelope, which never verifies and survives writing; or a statement, sealed and read back. */
#include "common/base/text.h"
#include "common/evidence/dsse.h"
#include "common/evidence/seal.h"
#include "common/history/session_id.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void try_envelope(const char *bytes, size_t length)
{
    AUTO_DSSE struct dsse envelope = {0};
    if (dsse_parse(bytes, length, &envelope, IGNORED) < 0) {
        return;
    }
    REQUIRE(!dsse_verify(&envelope, signer_public_key(fuzz_signer())));
    AUTO_BUFFER struct buffer written = {0};
    AUTO_DSSE struct dsse again = {0};
    dsse_write(&envelope, &written);
    REQUIRE(dsse_parse(written.data, written.length, &again, IGNORED) == 0);
    REQUIRE(text_equal(again.type, envelope.type));
    REQUIRE(again.signature_count == envelope.signature_count);
    REQUIRE(again.payload.length == envelope.payload.length);
    REQUIRE(memcmp(buffer_text(&again.payload), buffer_text(&envelope.payload),
                   again.payload.length) == 0);
    AUTO_SEAL struct seal seal = {0};
    seal_peek(bytes, length, &seal, IGNORED);
}

static void try_statement(const cJSON *statement)
{
    AUTO_BUFFER struct buffer envelope = {0};
    AUTO_SEAL struct seal seal = {0};
    if (seal_sign(statement, fuzz_signer(), &envelope, IGNORED) == 0) {
        const struct public_key *key = signer_public_key(fuzz_signer());
        REQUIRE(seal_verify(envelope.data, envelope.length, key, &seal, IGNORED) == 0);
        REQUIRE(session_id_is_valid(seal.session) && seal.events > 0 && seal.sequence > 0);
        REQUIRE(strlen(seal.head) == SHA256_HEX_SIZE - 1);
    }
}

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_JSON cJSON *value = fuzz_json(bytes, length);
    if (value != NULL) {
        try_envelope(bytes, length);
        try_statement(value);
    }
}
