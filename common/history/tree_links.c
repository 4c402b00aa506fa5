#include "common/history/tree_links.h"

#include "common/base/encoding.h"
#include "common/base/text.h"

#include <string.h>

static const char *find_replacement(const struct tree_links *links, const char *entry,
                                    const char *id)
{
    if (text_starts_with(entry, "160000 ")) {
        return strings_get_variable(&links->commits, id);
    }
    return text_starts_with(entry, "40000 ") ? strings_get_variable(&links->trees, id) : NULL;
}

int tree_links_rewrite(struct tree_links *links, const struct buffer *tree, size_t digits,
                       struct buffer *rewritten, struct error *error)
{
    size_t size = digits == SHA1_DIGITS ? SHA1_DIGITS / 2 : SHA256_DIGITS / 2;
    char id[OBJECT_ID_SIZE];
    AUTO_BUFFER struct buffer out = {0};
    /* An entry is "MODE NAME", a NUL, and an id in binary. */
    for (size_t offset = 0; offset < tree->length;) {
        const char *entry = tree->data + offset;
        size_t length = strlen(entry) + 1;
        if (length + size > tree->length - offset) {
            return error_set(error, "a tree ends in the middle of an entry");
        }
        hex_encode(entry + length, size, id);
        const char *replacement = find_replacement(links, entry, id);
        buffer_append(&out, entry, length);
        hex_decode(replacement != NULL && strlen(replacement) == digits ? replacement : id, &out);
        offset += length + size;
    }
    char old[OBJECT_ID_SIZE];
    if (object_name("tree", tree, digits, old, error) < 0 ||
        object_name("tree", &out, digits, id, error) < 0) {
        return -1;
    }
    strings_set_value(&links->trees, old, id);
    buffer_append(rewritten, out.data, out.length);
    return 0;
}

const char *tree_links_find(const struct tree_links *links, const char *tree)
{
    const char *rewritten = strings_get_variable(&links->trees, tree);
    return rewritten != NULL ? rewritten : tree;
}

void tree_links_finish(struct tree_links *links)
{
    strings_finish(&links->commits);
    strings_finish(&links->trees);
}
