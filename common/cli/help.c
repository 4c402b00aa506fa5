#include "common/cli/help.h"

#include <stdio.h>
#include <string.h>

static const struct cli_option standard_options[] = {
    {.name = "help", .help = "show this help"},
    {.name = "version", .help = "show the version"},
    {0},
};

const struct cli_option *cli_option_at(const struct cli_command *command, size_t index)
{
    const struct cli_option *tables[] = {command->options, command->shared_options,
                                         standard_options};
    for (size_t table = 0; table < ARRAY_LENGTH(tables); table++) {
        for (const struct cli_option *option = tables[table];
             option != NULL && option->name != NULL; option++) {
            if (index-- == 0) {
                return option;
            }
        }
    }
    return NULL;
}

/* `cells` alternates between a name and its description. */
static void print_section(const char *title, const struct strings *cells)
{
    int width = 0;
    for (size_t index = 0; index < cells->count; index += 2) {
        int length = (int)strlen(cells->items[index]);
        width = length > width ? length : width;
    }
    if (cells->count > 0) {
        printf("\n%s:\n", title);
    }
    for (size_t index = 0; index < cells->count; index += 2) {
        printf("  %-*s  %s\n", width, cells->items[index], cells->items[index + 1]);
    }
}

void cli_print_help(const struct cli_command *command, const char *words)
{
    AUTO_STRINGS struct strings subcommands = {0};
    for (size_t index = 0; command->subcommands != NULL && command->subcommands[index] != NULL;
         index++) {
        if (!command->subcommands[index]->hidden) {
            strings_add(&subcommands, command->subcommands[index]->name);
            strings_add(&subcommands, command->subcommands[index]->summary);
        }
    }
    AUTO_STRINGS struct strings options = {0};
    const struct cli_option *option = NULL;
    for (size_t index = 0; (option = cli_option_at(command, index)) != NULL; index++) {
        strings_addf(&options, "--%s %s", option->name, option->value != NULL ? option->value : "");
        strings_addf(&options, "%s%s%s", option->help, option->required ? " (required)" : "",
                     option->repeats ? " (repeatable)" : "");
    }

    printf("%s: %s\n\nUsage:\n", words, command->summary);
    if (command->run != NULL) {
        printf("  %s [options]%s%s\n", words, command->arguments != NULL ? " " : "",
               command->arguments != NULL ? command->arguments : "");
    }
    if (subcommands.count > 0) {
        printf("  %s COMMAND [options]\n", words);
    }
    print_section("Commands", &subcommands);
    print_section("Options", &options);
    if (command->details != NULL) {
        printf("\n%s\n", command->details);
    }
}
