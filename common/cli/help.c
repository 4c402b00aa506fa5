#include "common/cli/help.h"

#include "common/cli/output.h"
#include "common/cli/width.h"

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

static void print_heading(const char *title)
{
    printf("\n%s%s:%s\n", output_style(stdout, STYLE_BOLD), title,
           output_style(stdout, STYLE_PLAIN));
}

/* On a terminal, a paragraph is filled to its width. Indented lines are examples, and stay. */
static void print_details(const char *details)
{
    enum { NEARLY_FULL = 60 };
    AUTO_BUFFER struct buffer paragraph = {0};
    bool fills = width_of_terminal(fileno(stdout)) > 0;
    putchar('\n');
    while (*details != '\0') {
        size_t length = strcspn(details, "\n");
        const char *next = details + length + (details[length] == '\n');
        bool goes_on = fills && length >= NEARLY_FULL && details[0] != ' ' &&
                       details[length - 1] != '.' && strchr(" \n", *next) == NULL;
        buffer_printf(&paragraph, "%.*s%s", (int)length, details, goes_on ? " " : "");
        if (!goes_on) {
            width_print_hanging(buffer_text(&paragraph), 0);
            putchar('\n');
            buffer_truncate(&paragraph, 0);
        }
        details = next;
    }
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
        print_heading(title);
    }
    for (size_t index = 0; index < cells->count; index += 2) {
        printf("  %-*s  ", width, cells->items[index]);
        width_print_hanging(cells->items[index + 1], width + 4);
        putchar('\n');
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

    printf("%s: ", words);
    width_print_hanging(command->summary, (int)strlen(words) + 2);
    putchar('\n');
    print_heading("Usage");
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
        print_details(command->details);
    }
}
