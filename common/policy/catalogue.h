/* The actions that Chock asks about and the tools that ask, and those of the chock.ws harness. */
#pragma once

#include <stdbool.h>

struct action_shape {
    /*
     * A label in capitals stands for any one. PORT is a port, and PATH and HOST are one or more
     * labels and come last.
     */
    const char *labels;
    const char *tools; /* Those that can ask, between spaces. NULL for any. */
};

/* It ends with NULL labels. */
extern const struct action_shape catalogue_shapes[];

/* Whether a name or a pattern has the shape's labels. What stands for a HOST is not looked at. */
bool catalogue_fits(const char *pattern, const char *labels);

/* Whether it fits some shape. */
bool catalogue_has_action(const char *pattern);

/* Whether the tool can ask for the pattern, or for anything if that is NULL. */
bool catalogue_tool_asks(const char *tool, const char *pattern);

/* The first label of Chock's own actions that the pattern has, or nearly has. NULL if none. */
const char *catalogue_family_near(const char *pattern);

/* The tool that a name is a near miss of, or NULL. */
const char *catalogue_tool_near(const char *tool);

bool catalogue_is_harness_action(const char *pattern);
bool catalogue_is_harness_tool(const char *tool);
