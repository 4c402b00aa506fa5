/* Where prompts go. The name that the gate decides on is the name that is dialled. */
#pragma once

#include "common/base/error.h"

struct endpoint {
    char *base_url;  /* Rebuilt from its parts, with no final slash. */
    char *action;    /* model.endpoint.HOST.PORT */
    char *proxy;     /* The company's, from the environment; NULL to connect directly. */
    bool is_exposed; /* Plain HTTP to another machine. */
};

#define AUTO_ENDPOINT CLEANUP(endpoint_finish)

/* Takes an http or https URL with no user, password, query or fragment. Errors do not repeat it. */
int endpoint_parse(const char *url, struct endpoint *endpoint, struct error *error);

void endpoint_finish(struct endpoint *endpoint);
