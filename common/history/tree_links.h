/*
 * Pointing a tree's submodules at commits that had no id when the tree was made. Until a commit is
 * signed, a tree names it by a mark, which is a made-up id. No I/O.
 */
#pragma once

#include "common/history/commit.h"

/* Both are lists of "OLD=NEW". */
struct tree_links {
    struct strings commits; /* From each mark to its commit. */
    struct strings trees;   /* What tree_links_rewrite has made. */
};

#define AUTO_TREE_LINKS CLEANUP(tree_links_finish)

/*
 * Appends a tree object with its marks and its rewritten subtrees replaced, and adds it to `trees`.
 * So subtrees go first. `digits` is the length of the repository's ids.
 */
int tree_links_rewrite(struct tree_links *links, const struct buffer *tree, size_t digits,
                       struct buffer *rewritten, struct error *error);

/* What a tree was rewritten as, or else the tree itself. */
const char *tree_links_find(const struct tree_links *links, const char *tree);

void tree_links_finish(struct tree_links *links);
