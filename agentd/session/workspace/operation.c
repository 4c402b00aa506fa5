#include "agentd/session/workspace/operation.h"

#include <stdlib.h>

void operation_finish(struct operation *operation)
{
    free(operation->name);
    strings_finish(&operation->commits);
    free(operation->branch);
    *operation = (struct operation){0};
}
