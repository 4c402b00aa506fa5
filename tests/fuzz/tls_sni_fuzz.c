/* A ClientHello. Once its first bytes are judged, later ones change neither verdict nor name. */
#include "agentd/session/net/tls_sni.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(const char *bytes, size_t length)
{
    char name[TLS_SNI_NAME_SIZE];
    enum tls_sni_result result = tls_sni_parse((const uint8_t *)bytes, length, name);
    for (size_t cut = 0; cut < length; cut += 1 + cut / 2) {
        char early_name[TLS_SNI_NAME_SIZE];
        enum tls_sni_result early = tls_sni_parse((const uint8_t *)bytes, cut, early_name);
        REQUIRE(early == TLS_SNI_INCOMPLETE || early == result);
        REQUIRE(early != TLS_SNI_COMPLETE || text_equal(early_name, name));
    }
}
