/* Which of a repository's blobs hold a hidden file, under any name that git has stored it by. */
#pragma once

#include "agentd/session/workspace/git_entries.h"
#include "agentd/session/workspace/history_packs.h"
#include "agentd/session/workspace/project_scan.h"

/* Of the hidden working files that are compared by content. */
enum { HIDDEN_BLOBS_MOST_FILES = 4096, HIDDEN_BLOBS_MOST_BYTES = 16 << 20 };

/* What a repository holds beside its history. It is listed only if something needs it. */
struct git_present {
    bool is_listed;
    struct git_entries index;
    struct git_entries head;
};

struct hidden_blobs {
    struct strings ids;   /* Sorted. */
    struct strings paths; /* Where a commit or the index has a hidden file. Sorted. */
};

struct hidden_blobs_request {
    const struct project_scan *scan;
    const struct history *history;
    const struct git *git;       /* Ours, with the repository's index and its objects borrowed. */
    struct git_present *present; /* Listed already if the index may differ from HEAD. */
};

int git_present_list(const struct repository *repository, const struct git *git,
                     struct git_present *present, struct error *error);
void git_present_finish(struct git_present *present);

int hidden_blobs_find(const struct hidden_blobs_request *request, struct hidden_blobs *hidden,
                      struct error *error);

void hidden_blobs_finish(struct hidden_blobs *hidden);
