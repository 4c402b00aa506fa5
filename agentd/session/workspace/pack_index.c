#include "agentd/session/workspace/pack_index.h"

#include "common/base/encoding.h"
#include "common/history/git.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* A signature and version, 256 running counts, then tables of sorted ids, checksums and offsets. */
static const char signature[] = "\377tOc\0\0\0\2";

enum { WORD = 4, IDS_AT = 2 * WORD + 256 * WORD, SHA1_BYTES = 20, SHA256_BYTES = 32 };

static uint32_t word_at(const struct pack_index *index, size_t offset)
{
    uint32_t word = 0;
    memcpy(&word, index->bytes + offset, sizeof(word));
    return ntohl(word);
}

int pack_index_open(const char *path, bool sha256, struct pack_index *index, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED) {
        return error_errno(error, "cannot read %s", path);
    }
    struct pack_index opened = {bytes, (size_t)status.st_size, 0,
                                sha256 ? SHA256_BYTES : SHA1_BYTES};
    if (opened.length >= IDS_AT && memcmp(bytes, signature, sizeof(signature) - 1) == 0) {
        opened.count = word_at(&opened, IDS_AT - WORD);
        if (opened.length >= IDS_AT + opened.count * (opened.id_size + WORD + WORD)) {
            *index = opened;
            return 0;
        }
    }
    pack_index_finish(&opened);
    return error_set(error, "%s is damaged", path);
}

static int compare_ids(const void *wanted, const void *id)
{
    const struct buffer *bytes = wanted;
    return memcmp(bytes->data, id, bytes->length);
}

bool pack_index_has(const struct pack_index *index, const char *id)
{
    AUTO_BUFFER struct buffer wanted = {0};
    return index->count > 0 && hex_decode(id, &wanted) && wanted.length == index->id_size &&
           bsearch(&wanted, index->bytes + IDS_AT, index->count, index->id_size, compare_ids) !=
               NULL;
}

struct place {
    uint32_t offset; /* Beyond 2 GiB this only numbers a larger one, and the order is rough. */
    uint32_t number;
};

static int compare_places(const void *left, const void *right)
{
    uint32_t first = ((const struct place *)left)->offset;
    uint32_t second = ((const struct place *)right)->offset;
    return (first > second) - (first < second);
}

void pack_index_list(const struct pack_index *index, const struct strings *except,
                     struct buffer *ids)
{
    AUTO_FREE struct place *places = xcalloc(index->count + 1, sizeof(*places));
    size_t offsets = IDS_AT + index->count * (index->id_size + WORD);
    for (size_t number = 0; number < index->count; number++) {
        places[number] = (struct place){word_at(index, offsets + number * WORD), (uint32_t)number};
    }
    qsort(places, index->count, sizeof(*places), compare_places);
    for (size_t place = 0; place < index->count; place++) {
        char id[GIT_ID_SIZE];
        hex_encode(index->bytes + IDS_AT + places[place].number * index->id_size, index->id_size,
                   id);
        if (!strings_search(except, id)) {
            buffer_printf(ids, "%s\n", id);
        }
    }
}

void pack_index_finish(struct pack_index *index)
{
    if (index->bytes != NULL) {
        munmap(index->bytes, index->length);
    }
    *index = (struct pack_index){0};
}
