#include "agentd/state/workspace_name.h"

#include <string.h>

enum { NAME_LIMIT = 64 };

int workspace_name_check(const char *name, struct error *error)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
    size_t length = strspn(name, allowed);
    if (length == 0 || length > NAME_LIMIT || name[length] != '\0' || name[0] == '.' ||
        name[0] == '-') {
        return error_set(error,
                         "\"%.100s\" cannot name a workspace. Use up to %d letters, digits, '.', "
                         "'_' and '-', and do not start with '.' or '-'",
                         name, NAME_LIMIT);
    }
    return 0;
}
