#include "common/base/error.h"

#include "common/base/text.h"

#include <errno.h>
#include <string.h>

/* Stores `first`, `separator` and `second`, any of which may point into the message itself. */
static void store(struct error *error, const char *first, const char *separator, const char *second)
{
    AUTO_FREE char *joined = xasprintf("%s%s%s", first, separator, second);
    text_copy(error->message, sizeof(error->message), joined);
}

struct error *error_record(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    store(error, text, "", "");
    error->number = 0;
    error->kind = ERROR_OTHER;
    return error;
}

struct error *error_record_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    char scratch[128];
    store(error, text, ": ", strerror_r(number, scratch, sizeof(scratch)));
    error->number = number;
    error->kind = number == ETIMEDOUT   ? ERROR_TIMED_OUT
                  : number == ECANCELED ? ERROR_CANCELLED
                                        : ERROR_OTHER;
    return error;
}

struct error *error_record_context(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    store(error, text, ": ", error->message);
    return error;
}

struct error *error_record_advice(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    store(error, error->message, text_ends_with(error->message, ".") ? " " : ". ", text);
    return error;
}

bool error_is_set(const struct error *error)
{
    return error->message[0] != '\0';
}

void error_clear(struct error *error)
{
    error->message[0] = '\0';
    error->number = 0;
    error->kind = ERROR_OTHER;
}
