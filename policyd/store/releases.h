/* Every root and release ever published, byte for byte. Evidence needs the old ones. */
#pragma once

#include "common/tuf/client.h"
#include "policyd/store/database.h"

int store_add_root(struct database *database, const struct tuf_metadata *root, struct error *error);

/* [{version, content}], oldest first. Empty until the server is claimed. */
int store_list_roots(struct database *database, cJSON **roots, struct error *error);

/* Adds every root to a set of files. */
int store_export_roots(struct database *database, cJSON *files, struct error *error);

/* Call it in a transaction. */
int store_add_release(struct database *database, const struct tuf_release *release,
                      const char *publisher, struct error *error);

/* Each gives {number, root, content}, or NULL. */
int store_find_release(struct database *database, int64_t number, cJSON **release,
                       struct error *error);
int store_latest_release(struct database *database, cJSON **release, struct error *error);

/* Gives 0, or leaves `targets` empty, if nothing is published. */
int store_latest_release_number(struct database *database, int64_t *number, struct error *error);
int store_latest_targets(struct database *database, struct tuf_metadata *targets,
                         struct error *error);

/* [{name, sha256, content}]. */
int store_list_ceilings(struct database *database, int64_t release, cJSON **ceilings,
                        struct error *error);

/* Starts an empty chain with the newest root. Fails until the server is claimed. */
int store_pin_newest_root(struct database *database, struct tuf_roots *roots, struct error *error);

/* [{number, root, content, published_ms, publisher}] of up to `limit` releases above `after`. */
int store_list_releases(struct database *database, int64_t after, int64_t limit, cJSON **releases,
                        struct error *error);

/* As store_list_releases, for those below `before`, newest first, each with its `root_content`. */
int store_releases_before(struct database *database, int64_t before, int64_t limit,
                          cJSON **releases, struct error *error);

/* Adds the names of the ceilings that a release adds, changes or removes. */
int store_changed_ceilings(struct database *database, int64_t release, struct strings *names,
                           struct error *error);

/* [{document}] for every invite and move. */
int store_enrolment_documents(struct database *database, cJSON **documents, struct error *error);
