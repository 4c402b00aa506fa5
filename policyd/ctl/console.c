#include "common/base/encoding.h"
#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

enum { LINK_DIGITS = 64 };

/* A browser knows nothing of the pin, but shows it in this form beside its warning. */
static void explain_pins(const struct strings *pins)
{
    for (size_t index = 0; index < pins->count; index++) {
        AUTO_BUFFER struct buffer digest = {0};
        if (base64_decode(pins->items[index], BASE64_STANDARD, &digest) &&
            digest.length == SHA256_SIZE) {
            char text[SHA256_HEX_SIZE];
            hex_encode(digest.data, digest.length, text);
            output_note("the certificate is self-signed, so a browser will warn. Go on only if the "
                        "SHA-256 of its public key is %s",
                        text);
        }
    }
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JSON cJSON *nothing = json_object();
    AUTO_JSON cJSON *answer = NULL;
    if (profile_open(call, &profile, error) < 0) {
        return -1;
    }
    if (api_call(&profile.api, "/v1/console/links", nothing, &answer, error) < 0) {
        return -1;
    }
    const char *link = json_string_or(answer, "link", "");
    if (!hex_is_valid(link, LINK_DIGITS)) {
        return error_set(error, "the server's answer holds no link");
    }
    output_note("open this link within five minutes. It signs one browser in, to read with your "
                "token's role");
    explain_pins(&profile.address.pins);
    output_line("%s/console/#link=%s", profile.address.url, link);
    return 0;
}

const struct cli_command console_command = {
    .name = "console",
    .summary = "print a one-time link that signs a browser in to the web console",
    .shared_options = profile_options,
    .run = run,
};
