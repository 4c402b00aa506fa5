/* Hosts, URLs, times, sizes, encodings and setup codes. What is read once reads the same again. */
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/evidence/piece.h"
#include "common/http/url.h"
#include "common/tuf/setup_code.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void try_address(const char *text)
{
    struct policy_host host;
    struct policy_host same;
    if (policy_host_parse(text, &host, IGNORED) == 0) {
        REQUIRE(policy_host_parse(host.name, &same, IGNORED) == 0);
        REQUIRE(text_equal(host.name, same.name) && host.is_loopback == same.is_loopback);
    }
    AUTO_HTTP_URL struct http_url url = {0};
    AUTO_HTTP_URL struct http_url again = {0};
    if (http_url_parse(text, "https://example.com/a/", &url, IGNORED) == 0 &&
        strlen(url.text) < HTTP_URL_LIMIT) {
        REQUIRE(http_url_parse(url.text, NULL, &again, IGNORED) == 0);
        REQUIRE(text_equal(url.host.name, again.host.name) && url.port == again.port);
    }
}

static void try_quantity(const char *text)
{
    int64_t ms = 0;
    uint64_t size = 0;
    if (clock_parse(text, &ms)) {
        char brief[CLOCK_TEXT_SIZE];
        char precise[CLOCK_TEXT_SIZE];
        clock_format(ms, brief);
        clock_format_precise(ms, precise);
        REQUIRE(text_equal(text, brief) || text_equal(text, precise));
    }
    REQUIRE(!clock_parse_duration(text, &ms) || ms >= 0);
    REQUIRE(!text_parse_size(text, 1 << 30, &size) || size <= 1 << 30);
}

static void try_encoding(const char *text)
{
    for (enum base64_kind kind = BASE64_STANDARD; kind <= BASE64_URL; kind++) {
        AUTO_BUFFER struct buffer decoded = {0};
        if (base64_decode(text, kind, &decoded)) {
            AUTO_FREE char *again = base64_encode(buffer_text(&decoded), decoded.length, kind);
            REQUIRE(text_equal(text, again));
        }
    }
    AUTO_BUFFER struct buffer piece = {0};
    REQUIRE(piece_unpack(text, 4, &piece, IGNORED) < 0 || piece.length == 4);

    AUTO_FREE char *encoded = percent_encode(text, "");
    AUTO_FREE char *decoded = percent_decode(encoded);
    AUTO_FREE char *direct = percent_decode(text);
    REQUIRE(text_equal(text, decoded));
    REQUIRE(direct == NULL || strlen(direct) <= strlen(text));
}

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_FREE char *text = xstrndup(bytes, length);
    try_address(text);
    try_quantity(text);
    try_encoding(text);

    AUTO_BUFFER struct buffer safe = {0};
    text_append_safe(&safe, bytes, length, TEXT_ONE_LINE);
    REQUIRE(text_is_utf8(buffer_text(&safe), safe.length));
    REQUIRE(strcspn(buffer_text(&safe), "\a\b\n\r\033\177") == safe.length);

    AUTO_BUFFER struct buffer saved = {0};
    AUTO_JSON cJSON *content = NULL;
    buffer_append(&saved, bytes, length);
    setup_code_parse(SETUP_CODE_INVITE, &saved, &content, IGNORED);
}
