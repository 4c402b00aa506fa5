#include "common/base/deferred.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { STATUS_NOT_LINKED = 127 };

deferred_function *deferred_find(const char *library, const char *name,
                                 deferred_function *_Atomic *cache)
{
    deferred_function *function = *cache;
    if (function != NULL) {
        return function;
    }
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    function = handle != NULL ? (deferred_function *)dlsym(handle, name) : NULL;
    if (function == NULL) {
        fprintf(stderr, "%s: %s. Install the package that holds %s.\n",
                program_invocation_short_name, dlerror(), library);
        _exit(STATUS_NOT_LINKED);
    }
    *cache = function;
    return function;
}
