/* Reading the index of a pack that git wrote for us, which is far quicker than asking git. */
#pragma once

#include "common/base/file.h"

struct pack_index {
    unsigned char *bytes; /* Mapped. */
    size_t length;
    size_t count; /* Of objects. */
    size_t id_size;
};

#define AUTO_PACK_INDEX CLEANUP(pack_index_finish)

/* Opens an .idx file of version 2. */
int pack_index_open(const char *path, bool sha256, struct pack_index *index, struct error *error);

/* Whether the pack holds the object of this hexadecimal id. */
bool pack_index_has(const struct pack_index *index, const char *id);

/* Appends the id of each object that is not in the sorted `except`, a line each, in pack order. */
void pack_index_list(const struct pack_index *index, const struct strings *except,
                     struct buffer *ids);

void pack_index_finish(struct pack_index *index);
