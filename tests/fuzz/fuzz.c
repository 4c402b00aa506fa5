#include "tests/fuzz/fuzz.h"

#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/tuf/repository.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_MESSAGES = 64 };

static char *scratch;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_one((const char *)bytes, length);
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
    abort();
}

cJSON *fuzz_json(const char *bytes, size_t length)
{
    cJSON *value = NULL;
    json_parse(bytes, length, &value, IGNORED);
    return value;
}

bool fuzz_same_json(const cJSON *left, const cJSON *right)
{
    AUTO_FREE char *first = json_print(left);
    AUTO_FREE char *second = json_print(right);
    return text_equal(first, second);
}

const struct signer *fuzz_signer(void)
{
    static struct signer *signer;
    if (signer == NULL) {
        signer = signer_from_seed((uint8_t[KEY_ED25519_SIZE]){0});
    }
    return signer;
}

const struct tuf_metadata *fuzz_root(void)
{
    static struct tuf_metadata root;
    if (root.text == NULL) {
        const struct public_key *key = signer_public_key(fuzz_signer());
        const struct public_key *keys[TUF_ROLE_COUNT] = {key, key, key, key};
        cJSON *body = tuf_build_root("example", "id", keys, 1, FUZZ_LATER_MS);
        REQUIRE(tuf_publish(TUF_ROOT, body, fuzz_signer(), &root, IGNORED) == 0);
    }
    return &root;
}

void fuzz_serve(const struct tuf_metadata *metadata, cJSON *files)
{
    tuf_metadata_export(metadata, files);
    if (metadata->role == TUF_TARGETS || metadata->role == TUF_SNAPSHOT) {
        AUTO_TUF_METADATA struct tuf_metadata stamp = {0};
        cJSON *body = tuf_build_stamp(metadata, 1, FUZZ_LATER_MS);
        REQUIRE(tuf_publish(metadata->role + 1, body, fuzz_signer(), &stamp, IGNORED) == 0);
        fuzz_serve(&stamp, files);
    }
}

int fuzz_file(const char *bytes, size_t length)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd_write_all(fd, bytes, length, IGNORED) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static void remove_scratch(void)
{
    REQUIRE(tree_remove(scratch, IGNORED) == 0);
}

const char *fuzz_directory(void)
{
    if (scratch == NULL) {
        /* In memory, where a sync costs nothing. */
        scratch = mkdtemp(xstrdup("/dev/shm/chock-fuzz-XXXXXX"));
        REQUIRE(scratch != NULL && atexit(remove_scratch) == 0);
    }
    remove_scratch();
    REQUIRE(directory_make(scratch, 0700, IGNORED) == 0);
    return scratch;
}

void fuzz_channel(const char *bytes, size_t length, int ends[2])
{
    AUTO_BUFFER struct buffer stream = {0};
    for (size_t start = 0, count = 0; start < length && count < MOST_MESSAGES; count++) {
        const char *line = bytes + start;
        const char *end = memchr(line, '\n', length - start);
        size_t size = end != NULL ? (size_t)(end - line) : length - start;
        if (line[0] == '!') {
            buffer_append(&stream, line + 1, size - 1);
        } else {
            buffer_append(&stream, &(uint32_t){htonl((uint32_t)size)}, sizeof(uint32_t));
            buffer_append(&stream, line, size);
        }
        start += size + 1;
    }
    REQUIRE(channel_pair(ends, IGNORED) == 0);
    REQUIRE(fd_write_all(ends[1], stream.data, stream.length, IGNORED) == 0);
    REQUIRE(shutdown(ends[1], SHUT_WR) == 0);
}
