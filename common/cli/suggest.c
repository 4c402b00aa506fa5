#include "common/cli/suggest.h"

#include "common/base/text.h"
#include "common/cli/help.h"

#include <string.h>

enum { SHORTEST_PREFIX = 3 };

/* A near miss, or else the only choice that starts with the word. */
static const char *closest(const char *word, const struct strings *choices)
{
    const char *near = text_suggest(word, strings_vector(choices));
    const char *longer = NULL;
    size_t count = 0;
    for (size_t index = 0; index < choices->count; index++) {
        if (text_starts_with(choices->items[index], word)) {
            longer = choices->items[index];
            count++;
        }
    }
    return count == 1 && strlen(word + strspn(word, "-")) >= SHORTEST_PREFIX ? longer : near;
}

static void add_commands(const struct cli_command *command, struct strings *names)
{
    for (const struct cli_command *const *choice = command->subcommands;
         choice != NULL && *choice != NULL; choice++) {
        if (!(*choice)->hidden) {
            strings_add(names, (*choice)->name);
        }
    }
}

char *suggest_list_commands(const struct cli_command *command)
{
    AUTO_STRINGS struct strings names = {0};
    add_commands(command, &names);
    return strings_join(&names, ", ");
}

int suggest_command(const struct cli_command *command, const char *words, const char *word,
                    struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_STRINGS struct strings deeper = {0};
    add_commands(command, &names);
    for (const struct cli_command *const *group = command->subcommands; *group != NULL; group++) {
        AUTO_STRINGS struct strings inner = {0};
        add_commands(*group, &inner);
        if (strings_contain(&inner, word)) {
            strings_addf(&deeper, "'%s %s'", (*group)->name, word);
        }
    }
    bool is_group = strchr(words, ' ') != NULL;
    const char *near = closest(word, &names);
    error_set(error, "unknown command '%s'", word);
    if (deeper.count > 0) {
        AUTO_FREE char *list = strings_join(&deeper, " or ");
        return error_advise(error, "Did you mean %s?", list);
    }
    if (is_group && command->run != NULL && (text_equal(word, "list") || text_equal(word, "ls"))) {
        return error_advise(error, "Did you mean just '%s'?", words);
    }
    if (near != NULL) {
        return error_advise(error, "Did you mean '%s'?", near);
    }
    if (is_group) {
        AUTO_FREE char *list = suggest_list_commands(command);
        return error_advise(error, "'%s' has: %s", words, list);
    }
    return command->advice != NULL ? error_advise(error, "%s", command->advice) : -1;
}

int suggest_option(const struct cli_command *command, const char *word, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    const struct cli_option *option = NULL;
    for (size_t index = 0; (option = cli_option_at(command, index)) != NULL; index++) {
        strings_addf(&names, "--%s", option->name);
    }
    const char *near = closest(word, &names);
    /* There are no short options, but people try them. */
    for (size_t index = 0; near == NULL && strlen(word) == 2 && index < names.count; index++) {
        near = names.items[index][2] == word[1] ? names.items[index] : NULL;
    }
    error_set(error, "unknown option '%s'", word);
    if (near != NULL) {
        return error_advise(error, "Did you mean '%s'?", near);
    }
    return command->subcommands != NULL ? error_advise(error, "A command's options go after it")
                                        : -1;
}
