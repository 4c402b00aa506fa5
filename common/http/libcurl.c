/* curl.h checks the arguments of these two with macros, which must have functions to call. */
#include "common/http/libcurl.h"

#undef curl_easy_getinfo
#undef curl_easy_setopt

/* An option's number says what type its one argument has. */
CURLcode curl_easy_setopt(CURL *curl, CURLoption option, ...)
{
    __typeof__(curl_easy_setopt) *set = LIBCURL(curl_easy_setopt);
    va_list arguments;
    va_start(arguments, option);
    CURLcode code = CURLE_OK;
    if (option < CURLOPTTYPE_OBJECTPOINT) {
        long number = va_arg(arguments, long);
        code = set(curl, option, number);
    } else if (option >= CURLOPTTYPE_OFF_T && option < CURLOPTTYPE_BLOB) {
        curl_off_t size = va_arg(arguments, curl_off_t);
        code = set(curl, option, size);
    } else {
        void *pointer = va_arg(arguments, void *);
        code = set(curl, option, pointer);
    }
    va_end(arguments);
    return code;
}

CURLcode curl_easy_getinfo(CURL *curl, CURLINFO info, ...)
{
    va_list arguments;
    va_start(arguments, info);
    void *answer = va_arg(arguments, void *);
    va_end(arguments);
    return LIBCURL(curl_easy_getinfo)(curl, info, answer);
}
