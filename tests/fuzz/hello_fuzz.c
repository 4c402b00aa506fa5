/* A ClientHello. Once its first bytes are judged, later ones change neither verdict nor name. */
#include "agentd/network/hello.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(const char *bytes, size_t length)
{
    char name[HELLO_NAME_SIZE];
    enum hello_result result = hello_parse((const uint8_t *)bytes, length, name);
    for (size_t cut = 0; cut < length; cut += 1 + cut / 2) {
        char early_name[HELLO_NAME_SIZE];
        enum hello_result early = hello_parse((const uint8_t *)bytes, cut, early_name);
        REQUIRE(early == HELLO_INCOMPLETE || early == result);
        REQUIRE(early != HELLO_COMPLETE || text_equal(early_name, name));
    }
}
