#include "common/evidence/piece.h"

#include "common/base/encoding.h"

#include <stdlib.h>
#include <zstd.h>

size_t piece_length(int64_t size, int64_t number)
{
    if (number < 0 || number >= PIECE_MAX_COUNT || size <= number * PIECE_SIZE) {
        return 0;
    }
    int64_t rest = size - number * PIECE_SIZE;
    return rest < PIECE_SIZE ? (size_t)rest : PIECE_SIZE;
}

char *piece_pack(const char *bytes, size_t length)
{
    size_t room = ZSTD_compressBound(length);
    AUTO_FREE char *frame = xmalloc(room);
    size_t used = ZSTD_compress(frame, room, bytes, length, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(used)) {
        abort(); /* With that much room, it is out of memory. */
    }
    return base64_encode(frame, used, BASE64_STANDARD);
}

int piece_unpack(const char *packed, size_t length, struct buffer *out, struct error *error)
{
    AUTO_BUFFER struct buffer frame = {0};
    if (!base64_decode(packed, BASE64_STANDARD, &frame) ||
        ZSTD_findFrameCompressedSize(buffer_text(&frame), frame.length) != frame.length) {
        return error_set(error, "the piece is not one Zstandard frame in base64");
    }
    /* Unlike the streaming calls, this one allocates no window, whatever the frame asks for. */
    AUTO_FREE char *bytes = xmalloc(length + 1);
    if (ZSTD_decompress(bytes, length, frame.data, frame.length) != length) {
        return error_set(error, "the piece does not unpack to %zu bytes", length);
    }
    buffer_append(out, bytes, length);
    return 0;
}
