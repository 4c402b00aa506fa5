#include "agentd/state/policy_edit.h"

#include "agentd/state/policy_files.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/policy/narrowest.h"
#include "common/policy/verdict.h"
#include "common/zon/edit.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Fails unless the policy would allow the key with this text as its chock.zon. */
static int check(const struct policy_edit *edit, const struct buffer *text,
                 const struct policy_key *key, struct error *error)
{
    AUTO_POLICY struct policy *policy = policy_copy_without(edit->policy, POLICY_LAYER_PROJECT);
    if (policy_add_text(policy, POLICY_LAYER_PROJECT, PROJECT_POLICY_FILE, buffer_text(text),
                        text->length, error) < 0) {
        return -1;
    }
    struct policy_verdict verdict = policy_decide_on_port(policy, key, edit->fetch_port);
    if (verdict.decision != POLICY_ALLOW) {
        AUTO_FREE char *refusal = policy_verdict_refusal(&verdict, key->action);
        return error_set(error, "%s", refusal);
    }
    return 0;
}

/* It starts from the file as it is now, which the developer may have edited during the session. */
static int draft(const struct policy_edit *edit, const char *path, struct buffer *text,
                 struct strings *rules, struct error *error)
{
    static const char *const fields[] = {"policy", "rules", NULL};
    AUTO_LOADED_POLICY struct loaded_policy now = {0};
    if (policy_load(edit->root, NULL, NULL, &now, error) < 0) {
        return -1;
    }
    if (access(edit->root, W_OK) < 0 || (now.project_text != NULL && access(path, W_OK) < 0)) {
        return error_errno(error, "cannot write %s", path);
    }
    if (now.project_text != NULL) {
        buffer_append(text, now.project_text, now.project_length);
    } else {
        buffer_append_text(text, ".{}\n");
    }
    for (size_t index = 0; index < edit->key_count; index++) {
        /* A subagent may do only what its ancestors may, so a rule for its kind would not do. */
        const struct policy_key *key = &edit->keys[index];
        AUTO_FREE char *rule =
            policy_narrowest_rule(&(struct policy_key){.action = key->action, .tool = key->tool});
        strings_add(rules, rule);
        if (check(edit, text, key, &(struct error){0}) < 0 &&
            (zon_add_item(PROJECT_POLICY_FILE, text, fields, rule, error) < 0 ||
             check(edit, text, key, error) < 0)) {
            return -1;
        }
    }
    return 0;
}

int policy_edit_foresee(const struct policy_edit *edit, struct strings *rules, struct error *error)
{
    AUTO_FREE char *path = path_join(edit->root, PROJECT_POLICY_FILE);
    AUTO_BUFFER struct buffer text = {0};
    return draft(edit, path, &text, rules, error);
}

int policy_edit_save(const struct policy_edit *edit, struct error *error)
{
    AUTO_FREE char *path = path_join(edit->root, PROJECT_POLICY_FILE);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings rules = {0};
    AUTO_CLOSE int root = open(edit->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (root < 0 || fstat(root, &status) < 0) {
        return error_errno(error, "cannot open %s", edit->root);
    }
    /* Against another session's answer. Not every file system can lock a directory. */
    flock(root, LOCK_EX);
    mode_t mode = lstat(path, &status) == 0 ? status.st_mode & 0777 : 0644;
    if (draft(edit, path, &text, &rules, error) < 0 ||
        file_replace(path, text.data, text.length, mode, error) < 0) {
        return -1;
    }
    return geteuid() == 0 && lchown(path, status.st_uid, status.st_gid) < 0
               ? error_errno(error, "cannot give %s back to its owner", path)
               : 0;
}
