#include "common/evidence/skim.h"

#include "common/base/parallel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WINDOW_BYTES = 64 << 10 };

/* The lines from `start` to `end` lead from the chain `first` to the chain `last`. */
struct stretch {
    off_t start;
    off_t end;
    struct chain first;
    struct chain last;
};

struct skim {
    int fd;
    off_t start;
    off_t size;
    off_t step;
    struct stretch *stretches;
};

/* A reader that holds no more than this, however long a line is. */
struct window {
    int fd;
    off_t offset; /* In the file, of `next`. */
    const char *next;
    size_t left;
    char bytes[WINDOW_BYTES];
};

static bool has_at_hand(struct window *window, size_t wanted)
{
    if (window->left < wanted) {
        ssize_t count = pread(window->fd, window->bytes, WINDOW_BYTES, window->offset);
        window->next = window->bytes;
        window->left = count > 0 ? (size_t)count : 0;
    }
    return window->left >= wanted;
}

/* Hashes all before the next newline and moves past it. False if the line is torn or too long. */
static bool take_line(struct window *window, struct sha256_stream *hash)
{
    off_t start = window->offset;
    const char *newline = NULL;
    while (newline == NULL && window->offset - start < CHAIN_LINE_LIMIT && has_at_hand(window, 1)) {
        newline = memchr(window->next, '\n', window->left);
        size_t length = newline != NULL ? (size_t)(newline - window->next) : window->left;
        sha256_stream_add(hash, window->next, length);
        length += newline != NULL;
        window->offset += (off_t)length;
        window->next += length;
        window->left -= length;
    }
    return newline != NULL && window->offset - start <= CHAIN_LINE_LIMIT;
}

/* The chain that the next line says it extends. Only the join shows whether that is true. */
static struct chain read_claim(struct window *window)
{
    struct chain claim = {0};
    char text[CHAIN_OPENING_SIZE] = "";
    if (has_at_hand(window, sizeof(text) - 1)) {
        memcpy(text, window->next, sizeof(text) - 1);
    }
    const char *head = strstr(text, "\"prev\":\"");
    if (head != NULL) {
        claim.count = (int64_t)(strtoull(text + strlen("{\"seq\":"), NULL, 10) % (INT64_MAX / 2));
        memccpy(claim.head, head + strlen("\"prev\":\""), '\0', sizeof(claim.head) - 1);
    }
    return claim;
}

static bool extend(struct window *window, struct sha256_stream *hash, struct chain *chain)
{
    has_at_hand(window, CHAIN_OPENING_SIZE); /* The last line may be shorter. */
    if (!chain_admits(chain, window->next, window->left) || !take_line(window, hash)) {
        return false;
    }
    chain_advance(chain, hash);
    return true;
}

/* A stretch holds the lines that begin in its share of the file. */
static int follow_stretch(void *context, size_t index, struct error *error)
{
    const struct skim *skim = context;
    struct stretch *stretch = &skim->stretches[index];
    off_t from = skim->start + (off_t)index * skim->step;
    off_t until = from + skim->step < skim->size ? from + skim->step : skim->size;
    struct window window = {.fd = skim->fd, .offset = index > 0 ? from - 1 : from};
    struct sha256_stream *hash = sha256_stream_create();
    bool intact = index == 0 || take_line(&window, hash);
    sha256_stream_take(hash, (uint8_t[SHA256_SIZE]){0});

    stretch->start = stretch->end = window.offset;
    stretch->first = stretch->last = read_claim(&window);
    while (intact && window.offset < until && (intact = extend(&window, hash, &stretch->last))) {
        stretch->end = window.offset;
    }
    sha256_stream_destroy(hash);
    return intact ? 0 : error_set(error, "nothing after this stretch can be joined");
}

int64_t skim_chain(int fd, struct chain *chain, int64_t most)
{
    struct stat status;
    off_t start = lseek(fd, 0, SEEK_CUR);
    if (start < 0 || fstat(fd, &status) < 0 || status.st_size - start < 2 * SKIM_STRETCH_BYTES) {
        return 0;
    }
    off_t length = status.st_size - start;
    off_t step = SKIM_STRETCH_BYTES + length / SKIM_MOST_STRETCHES;
    size_t count = (size_t)((length + step - 1) / step);
    AUTO_FREE struct stretch *stretches = xcalloc(count, sizeof(*stretches));
    parallel_run(count, follow_stretch, &(struct skim){fd, start, status.st_size, step, stretches},
                 &(struct error){0});

    struct stretch joined = {.end = start, .last = *chain};
    for (const struct stretch *next = stretches; next < stretches + count; next++) {
        if (next->start == joined.end && next->first.count == joined.last.count &&
            strcmp(next->first.head, joined.last.head) == 0 && next->last.count <= most) {
            joined = *next;
        }
    }
    if (lseek(fd, joined.end, SEEK_SET) < 0) {
        return 0;
    }
    *chain = joined.last;
    return joined.end - start;
}
