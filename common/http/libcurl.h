/*
 * libcurl, loaded at its first use. It brings some thirty libraries, which take longer to load than
 * all the rest of a program's start, and most of our processes never make a request.
 */
#pragma once

#include "common/base/deferred.h"

#include <curl/curl.h>

#define LIBCURL(name) DEFERRED("libcurl.so.4", name)

#define curl_easy_cleanup LIBCURL(curl_easy_cleanup)
#define curl_easy_init LIBCURL(curl_easy_init)
#define curl_easy_perform LIBCURL(curl_easy_perform)
#define curl_easy_strerror LIBCURL(curl_easy_strerror)
#define curl_free LIBCURL(curl_free)
#define curl_getdate LIBCURL(curl_getdate)
#define curl_global_init LIBCURL(curl_global_init)
#define curl_multi_add_handle LIBCURL(curl_multi_add_handle)
#define curl_multi_cleanup LIBCURL(curl_multi_cleanup)
#define curl_multi_info_read LIBCURL(curl_multi_info_read)
#define curl_multi_init LIBCURL(curl_multi_init)
#define curl_multi_perform LIBCURL(curl_multi_perform)
#define curl_multi_poll LIBCURL(curl_multi_poll)
#define curl_multi_remove_handle LIBCURL(curl_multi_remove_handle)
#define curl_multi_strerror LIBCURL(curl_multi_strerror)
#define curl_multi_wakeup LIBCURL(curl_multi_wakeup)
#define curl_slist_append LIBCURL(curl_slist_append)
#define curl_slist_free_all LIBCURL(curl_slist_free_all)
#define curl_url LIBCURL(curl_url)
#define curl_url_cleanup LIBCURL(curl_url_cleanup)
#define curl_url_get LIBCURL(curl_url_get)
#define curl_url_set LIBCURL(curl_url_set)
