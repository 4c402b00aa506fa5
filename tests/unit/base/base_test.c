#include "tests/unit/unit.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/redact.h"
#include "common/base/text.h"
#include "common/crypto/key.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(a_capped_buffer_takes_all_or_nothing)
{
    AUTO_BUFFER struct buffer buffer = {.limit = 4};
    assert_true(buffer_append_text(&buffer, "abc"));
    assert_false(buffer_append_text(&buffer, "de"));
    assert_true(buffer.overflowed);
    assert_string_equal(buffer.data, "abc");
}

TEST(unsafe_text_becomes_visible)
{
    AUTO_FREE char *safe = text_safe("a\033[2J\r\n\xC2\x9B\xE2\x80\xAE\xE2\x80\xAC\xFF\xC3\xA9");
    assert_string_equal(safe, "a\\x1b[2J\\x0d\\n\\u{9b}\\u{202e}\\u{202c}\\xff\xC3\xA9");
}

TEST(saved_text_is_normalised)
{
    static const struct {
        const char *bytes;
        size_t length;
    } forms[] = {{"\xEF\xBB\xBFx\r\ny\r", 8},
                 {"\xFF\xFEx\0\r\0\n\0y\0\n\0", 12},
                 {"\xFE\xFF\0x\0\n\0y\0\n", 10}};
    for (size_t index = 0; index < ARRAY_LENGTH(forms); index++) {
        struct error error = {0};
        AUTO_BUFFER struct buffer text = {0};
        buffer_append(&text, forms[index].bytes, forms[index].length);
        assert_ok(text_normalise_saved(&text, &error));
        assert_string_equal(text.data, "x\ny\n");
    }
}

TEST(only_near_misses_are_suggested)
{
    const char *const choices[] = {"sessions", "status", "exec", NULL};
    assert_string_equal(text_suggest("sesions", choices), "sessions");
    assert_string_equal(text_suggest("stauts", choices), "status");
    assert_null(text_suggest("refactor", choices));
}

TEST(paths_fold_by_name)
{
    AUTO_FREE char *path = path_absolute("../.././c//d/", "/a");
    assert_string_equal(path, "/c/d");
    assert_true(path_is_within("/a/b", "/a"));
    assert_true(path_is_within("/a", "/"));
    assert_false(path_is_within("/ab", "/a"));
}

TEST(times_are_strict)
{
    int64_t value = 0;
    assert_true(clock_parse("2001-09-09T01:46:40.250Z", &value));
    assert_int_equal(value, 1000000000250);
    assert_false(clock_parse("2030-02-30T00:00:00Z", &value));
    assert_false(clock_parse("2030-2-3T00:00:00Z", &value));
    assert_true(clock_parse_duration("14d", &value));
    assert_int_equal(value, 1209600000);
    assert_false(clock_parse_duration("14", &value));
}

TEST(removal_handles_depth_modes_and_links)
{
    struct error error = {0};
    char top[] = "/tmp/chock-unit-XXXXXX";
    char outside[] = "/tmp/chock-unit-XXXXXX";
    assert_non_null(mkdtemp(top));
    assert_non_null(mkdtemp(outside));
    AUTO_FREE char *kept = path_join(outside, "kept");
    assert_ok(file_create(kept, "x", 1, 0600, &error));
    assert_fails(file_create(kept, "y", 1, 0600, &error), "File exists");
    int fd = open(top, O_RDONLY);
    for (int depth = 0; depth < 3000; depth++) {
        assert_int_equal(mkdirat(fd, "deeper", 0700) | symlinkat(outside, fd, "link"), 0);
        int next = openat(fd, "deeper", O_RDONLY);
        assert_int_equal(fchmod(fd, 0), 0);
        close(fd);
        fd = next;
    }
    close(fd);
    assert_ok(tree_remove(top, &error));
    assert_false(file_exists(top));
    assert_true(file_exists(kept));
    assert_ok(tree_remove(outside, &error));
}

TEST(keys_survive_pem_and_signatures_bind_the_message)
{
    struct error error = {0};
    AUTO_SIGNER struct signer *first = signer_generate();
    AUTO_SIGNER struct signer *second = NULL;
    AUTO_BUFFER struct buffer private_pem = {0};
    signer_to_pem(first, &private_pem);
    assert_ok(signer_from_pem(private_pem.data, &second, &error));

    struct public_key key;
    AUTO_FREE char *public_pem = public_key_to_pem(signer_public_key(first));
    assert_fails(public_key_from_pem(private_pem.data, &key, &error), "public key in PEM");
    assert_ok(public_key_from_pem(public_pem, &key, &error));
    AUTO_BUFFER struct buffer signature = {0};
    assert_ok(signer_sign(second, "yes", 3, &signature, &error));
    assert_true(public_key_verify(&key, "yes", 3, signature.data, signature.length));
    assert_false(public_key_verify(&key, "no!", 3, signature.data, signature.length));
    assert_false(public_key_verify(&key, "yes", 3, signature.data, signature.length - 1));
}

TEST(no_secret_survives_however_the_text_is_split)
{
    uint64_t seed = 3;
    AUTO_STRINGS struct strings secrets = {0};
    strings_add_vector(&secrets, (const char *const[]){"abab", "bbaab", NULL});
    for (int round = 0; round < 3000; round++) {
        char text[33] = "";
        for (size_t index = 0; index < sizeof(text) - 1; index++) {
            text[index] = "aabbc"[unit_random(&seed, 5)];
        }
        struct redactor redactor = {.secrets = &secrets};
        AUTO_BUFFER struct buffer out = {0};
        for (size_t at = 0, size = 0; text[at] != '\0'; at += size) {
            size = strnlen(text + at, 1 + unit_random(&seed, 6));
            redactor_add(&redactor, text + at, size, &out);
        }
        redactor_flush(&redactor, &out);
        redact_bytes(&secrets, text, strlen(text));
        assert_string_equal(out.data, text);
        assert_true(strstr(text, "abab") == NULL && strstr(text, "bbaab") == NULL);
    }
}

TEST(decoders_are_strict)
{
    AUTO_BUFFER struct buffer out = {0};
    assert_false(base64_decode("YQ", BASE64_STANDARD, &out));
    assert_false(base64_decode("YQ==x", BASE64_STANDARD, &out));
    assert_false(hex_decode("abc", &out));
    assert_null(percent_decode("a%00"));
    assert_null(percent_decode("a%4"));
    assert_int_equal(out.length, 0);
}
