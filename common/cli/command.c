#include "common/cli/command.h"

#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/cli/help.h"
#include "common/cli/output.h"
#include "common/cli/suggest.h"

#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

struct cli_given {
    const struct cli_option *option;
    const char *value; /* Points into argv; "" for a flag. */
};

static const struct cli_option *find_option(const struct cli_command *command, const char *name)
{
    const struct cli_option *option = NULL;
    for (size_t index = 0; (option = cli_option_at(command, index)) != NULL; index++) {
        if (text_equal(option->name, name)) {
            break;
        }
    }
    return option;
}

/* The value that an option was given the `nth` time, or NULL. */
static const char *nth_value(const struct cli_call *call, const char *name, size_t nth)
{
    const struct cli_option *option = find_option(call->command, name);
    if (option == NULL) {
        fprintf(stderr, "bug: %s has no option --%s\n", call->command->name, name);
        abort();
    }
    for (size_t index = 0; index < call->given_count; index++) {
        if (call->given[index].option == option && nth-- == 0) {
            return call->given[index].value;
        }
    }
    return NULL;
}

const char *cli_value(const struct cli_call *call, const char *name)
{
    return nth_value(call, name, 0);
}

bool cli_flag(const struct cli_call *call, const char *name)
{
    return cli_value(call, name) != NULL;
}

void cli_values(const struct cli_call *call, const char *name, struct strings *values)
{
    const char *value = NULL;
    for (size_t nth = 0; (value = nth_value(call, name, nth)) != NULL; nth++) {
        strings_add(values, value);
    }
}

int cli_number(const struct cli_call *call, const char *name, uint64_t minimum, uint64_t maximum,
               uint64_t *value, struct error *error)
{
    const char *text = cli_value(call, name);
    uint64_t number = 0;
    if (text == NULL) {
        return 0;
    }
    if (!text_parse_unsigned(text, maximum, &number) || number < minimum) {
        return error_set(error, "--%s takes a whole number from %llu to %llu, not '%s'", name,
                         (unsigned long long)minimum, (unsigned long long)maximum, text);
    }
    *value = number;
    return 0;
}

/* Reads the option at `**cursor`, and steps over its value if that is the next word. */
static int parse_option(struct cli_call *call, char ***cursor, struct error *error)
{
    const char *word = text_equal(**cursor, "-h") ? "--help" : **cursor;
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    const struct cli_option *option = name[1] == '-' ? find_option(call->command, name + 2) : NULL;
    if (option == NULL) {
        return suggest_option(call->command, name, error);
    }
    if (!option->repeats && cli_flag(call, option->name)) {
        return error_set(error, "%s is given twice", name);
    }
    const char *value = "";
    if (option->value != NULL) {
        value = equals != NULL ? equals + 1 : *++*cursor;
        if (value == NULL || value[0] == '\0' || text_equal(value, "--")) {
            return error_set(error, "%s needs a value: %s %s", name, name, option->value);
        }
    } else if (equals != NULL) {
        return error_set(error, "%s takes no value", name);
    }
    *ARRAY_PUSH(call->given, call->given_count) = (struct cli_given){option, value};
    return 0;
}

static int parse_words(struct cli_call *call, char **cursor, struct error *error)
{
    bool options_open = true;
    for (; *cursor != NULL; cursor++) {
        if (options_open && text_equal(*cursor, "--")) {
            options_open = false;
        } else if (options_open && (*cursor)[0] == '-' && (*cursor)[1] != '\0') {
            if (parse_option(call, &cursor, error) < 0) {
                return -1;
            }
        } else {
            strings_add(&call->arguments, *cursor);
            options_open = options_open && !call->command->options_first;
        }
    }
    return 0;
}

static const struct cli_command *find_command(const struct cli_command *parent, const char *name)
{
    const struct cli_command *const *choice = parent->subcommands;
    while (choice != NULL && *choice != NULL && !text_equal((*choice)->name, name)) {
        choice++;
    }
    return choice != NULL ? *choice : NULL;
}

static int check_complete(const struct cli_call *call, struct error *error)
{
    const struct cli_command *command = call->command;
    const struct cli_option *option = NULL;
    if (command->run == NULL) {
        AUTO_FREE char *list = suggest_list_commands(command);
        return error_set(error, "a command is needed: %s", list);
    }
    for (size_t index = 0; (option = cli_option_at(command, index)) != NULL; index++) {
        if (option->required && !cli_flag(call, option->name)) {
            return error_set(error, "--%s is required", option->name);
        }
    }
    if (call->arguments.count < (size_t)command->min_arguments) {
        return error_set(error, "missing %s", command->arguments);
    }
    if (command->max_arguments != CLI_ANY_NUMBER &&
        call->arguments.count > (size_t)command->max_arguments) {
        const char *word = call->arguments.items[command->max_arguments];
        error_set(error, "unexpected argument '%s'", word);
        return find_command(command, word) != NULL
                   ? error_advise(error, "A command goes before its options")
                   : -1;
    }
    return 0;
}

/* Follows subcommand names as far as they go. An unknown one is never taken for an argument. */
static int descend(struct cli_call *call, char ***cursor, struct buffer *words, struct error *error)
{
    while (call->command->subcommands != NULL && **cursor != NULL && (**cursor)[0] != '-') {
        const char *word = *(*cursor)++;
        const struct cli_command *choice = find_command(call->command, word);
        if (choice != NULL) {
            call->command = choice;
            buffer_printf(words, " %s", word);
        } else if (text_equal(word, "help") || text_equal(word, "version")) {
            *ARRAY_PUSH(call->given, call->given_count) =
                (struct cli_given){find_option(call->command, word), ""};
        } else {
            return suggest_command(call->command, words->data, word, error);
        }
    }
    return 0;
}

static int run_command(const struct cli_call *call, struct error *error)
{
    AUTO_ACTIVITY struct activity activity = {0};
    if (call->command->activity != NULL) {
        activity_start(&activity, "%s", call->command->activity);
    }
    return call->command->run(call, error);
}

static int dispatch(const struct cli_command *program, struct cli_call *call, char **cursor)
{
    struct error error = {0};
    AUTO_BUFFER struct buffer words = {0};
    buffer_append_text(&words, program->name);
    bool parsed =
        descend(call, &cursor, &words, &error) == 0 && parse_words(call, cursor, &error) == 0;
    if (parsed && cli_flag(call, "help")) {
        cli_print_help(call->command, words.data);
        return 0;
    }
    if (parsed && cli_flag(call, "version")) {
        output_line("%s %s", program->name, CHOCK_VERSION);
        return 0;
    }
    if (!parsed || check_complete(call, &error) < 0) {
        output_error("%s\nSee '%s --help'.", error.message, words.data);
        return call->command->usage_status != 0 ? call->command->usage_status : 2;
    }
    int status = run_command(call, &error);
    if (error_is_set(&error)) {
        output_error("%s", error.message);
    }
    return status;
}

/* With one of the three closed, the next file opened would receive our output. */
static bool open_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) {
            return false;
        }
    }
    return true;
}

int cli_main(const struct cli_command *program, int argc, char **argv)
{
    if (argc < 1 || !open_standard_streams()) {
        return 1;
    }
    /* Only character widths follow the locale; numbers and messages never do. */
    setlocale(LC_CTYPE, "");
    output_init(program->name);

    struct cli_call call = {.command = program};
    int status = dispatch(program, &call, argv + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0) {
        output_error("cannot write to standard output");
        status = -1;
    }
    strings_finish(&call.arguments);
    free(call.given);
    if (status < 0) {
        return call.command->failure_status != 0 ? call.command->failure_status : 1;
    }
    return status;
}
