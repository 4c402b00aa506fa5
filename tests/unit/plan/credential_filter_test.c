#include "agentd/session/plan/credential_filter.h"
#include "common/base/json.h"
#include "tests/unit/unit.h"

/* Fills `whole` with random settings, and `kept` with the same but for the credentials. */
static void make_settings(uint64_t *seed, int depth, cJSON *whole, cJSON *kept)
{
    static const char *const secret_keys[] = {"apiKey", "client_secret", "apiKeyHelper"};
    static const char *const texts[] = {"",     "a\"b,", "// not a comment", "}{][",
                                        "it's", "\\",    "token: x"};
    for (uint32_t count = unit_random(seed, 5); count-- > 0;) {
        AUTO_FREE char *key = xasprintf("key%u", count);
        const char *text = texts[unit_random(seed, ARRAY_LENGTH(texts))];
        uint32_t kind = unit_random(seed, depth > 0 ? 4 : 3);
        if (kind == 0) {
            json_set_string(whole, secret_keys[unit_random(seed, ARRAY_LENGTH(secret_keys))],
                            "ca\"n,}ary");
        } else if (kind == 1) {
            json_set_string(whole, key, text);
            json_set_string(kept, key, text);
        } else if (kind == 2) {
            json_push_string(json_set(whole, key, json_array()), text);
            json_push_string(json_set(kept, key, json_array()), text);
        } else {
            make_settings(seed, depth - 1, json_set(whole, key, json_object()),
                          json_set(kept, key, json_object()));
        }
    }
}

TEST(json_loses_its_credentials_and_nothing_else)
{
    uint64_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        struct error error = {0};
        CLEANUP(credential_filter_finish) struct credential_filter filter = {0};
        AUTO_BUFFER struct buffer out = {0};
        AUTO_JSON cJSON *whole = json_object();
        AUTO_JSON cJSON *kept = json_object();
        AUTO_JSON cJSON *filtered = NULL;
        make_settings(&seed, 3, whole, kept);
        AUTO_FREE char *text = round % 2 == 0 ? json_print(whole) : cJSON_Print(whole);
        credential_filter_settings(&filter, text, false, &out);
        assert_ok(json_parse(out.data, out.length, &filtered, &error));
        assert_true(cJSON_Compare(filtered, kept, true));
    }
}

TEST(broken_settings_never_grow)
{
    static const char *const pieces[] = {"\"", "'",  "\"\"\"", "\\",  "[",     "]",       "{",
                                         "}",  ":",  "=",      ",",   ".",     "\n",      " ",
                                         "#",  "/*", "//",     "env", "token", "command", "é"};
    uint64_t seed = 4;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(credential_filter_finish) struct credential_filter filter = {0};
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer out = {0};
        for (uint32_t count = unit_random(&seed, 16); count-- > 0;) {
            buffer_append_text(&text, pieces[unit_random(&seed, ARRAY_LENGTH(pieces))]);
        }
        AUTO_FREE char *exact = xstrdup(buffer_text(&text));
        credential_filter_settings(&filter, exact, round % 2 == 0, &out);
        assert_true(out.length <= text.length);
    }
}

TEST(a_script_loses_its_tokens_and_keeps_its_patterns)
{
    static const char *const cases[][2] = {
        {"export ACME_TOKEN='a1b2c3d4e5f6g7h8'", "export ACME_TOKEN='withheld'"},
        {"curl https://a.example/?key=a1b2c3d4e5f6g7h8&b=1",
         "curl https://a.example/?key=withheld&b=1"},
        {"echo sk-ant-api03-a1b2c3d4e5f6g7h8 https://me:pw@host/",
         "echo withheld https://me:withheld@host/"},
        {"grep -E 'sk-ant-[A-Za-z0-9]{20}|://[^:]+:[^@]+@'", NULL},
        {"token = read_the_session_token(); curl http://host:8080/@me", NULL},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        AUTO_BUFFER struct buffer out = {0};
        credential_filter_text(cases[index][0], &out);
        assert_string_equal(out.data, cases[index][cases[index][1] != NULL]);
    }
}
