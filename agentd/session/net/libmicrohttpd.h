/* libmicrohttpd, loaded at its first use. It brings GnuTLS, and only a gateway needs it. */
#pragma once

#include "common/base/deferred.h"

#include <microhttpd.h>

#define LIBMICROHTTPD(name) DEFERRED("libmicrohttpd.so.12", name)

#define MHD_add_connection LIBMICROHTTPD(MHD_add_connection)
#define MHD_add_response_header LIBMICROHTTPD(MHD_add_response_header)
#define MHD_create_response_from_buffer LIBMICROHTTPD(MHD_create_response_from_buffer)
#define MHD_create_response_from_callback LIBMICROHTTPD(MHD_create_response_from_callback)
#define MHD_destroy_response LIBMICROHTTPD(MHD_destroy_response)
#define MHD_get_connection_info LIBMICROHTTPD(MHD_get_connection_info)
#define MHD_get_connection_values LIBMICROHTTPD(MHD_get_connection_values)
#define MHD_queue_response LIBMICROHTTPD(MHD_queue_response)
#define MHD_set_connection_option LIBMICROHTTPD(MHD_set_connection_option)
#define MHD_start_daemon LIBMICROHTTPD(MHD_start_daemon)
#define MHD_stop_daemon LIBMICROHTTPD(MHD_stop_daemon)
