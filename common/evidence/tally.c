#include "common/evidence/tally.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct node {
    char *printed;
    cJSON *entry;
};

static int compare_nodes(const void *left, const void *right)
{
    return strcmp(((const struct node *)left)->printed, ((const struct node *)right)->printed);
}

static void free_node(void *node)
{
    free(((struct node *)node)->printed);
    free(node);
}

cJSON *tally_add(struct tally *tally, cJSON *key, size_t reserve)
{
    AUTO_JSON cJSON *owned = key;
    AUTO_FREE char *printed = json_print(owned);
    struct node **found = tfind(&(struct node){.printed = printed}, &tally->index, compare_nodes);
    if (found != NULL) {
        return (*found)->entry;
    }
    size_t size = strlen(printed) + sizeof(",") + reserve;
    if (size > tally->budget - tally->used) {
        tally->omitted++;
        return NULL;
    }
    tally->used += size;
    if (tally->entries == NULL) {
        tally->entries = json_array();
    }
    struct node *node = xmalloc(sizeof(*node));
    node->printed = STEAL(printed);
    node->entry = json_push(tally->entries, STEAL(owned));
    found = memory_required(tsearch(node, &tally->index, compare_nodes));
    return (*found)->entry;
}

void tally_copy(const struct tally *tally, cJSON *array)
{
    JSON_FOR (entry, tally->entries) {
        json_push(array, json_copy(entry));
    }
}

void tally_finish(struct tally *tally)
{
    tdestroy(tally->index, free_node);
    json_release(&tally->entries);
    *tally = (struct tally){0};
}
