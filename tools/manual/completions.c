/* Completions for bash and zsh. What an argument may be is read from its name in the help. */
#include "manual.h"

enum completion {
    COMPLETE_NOTHING,
    COMPLETE_FILES,
    COMPLETE_DIRECTORIES,
    COMPLETE_WORDS
};

static enum completion completion_of(const char *argument)
{
    if (strcmp(argument, "FILE") == 0 || strcmp(argument, "PATH") == 0)
        return COMPLETE_FILES;
    if (strncmp(argument, "DIR", 3) == 0)
        return COMPLETE_DIRECTORIES;
    return strpbrk(argument, "abcdefghijklmnopqrstuvwxyz") ? COMPLETE_WORDS : COMPLETE_NOTHING;
}

/* The operands end the usage. */
static enum completion operand_completion(const struct command *command)
{
    const char *space = strrchr(command->usage, ' '), *last = space ? space + 1 : command->usage;
    if (strcmp(last, "[OPTION]...") == 0)
        return COMPLETE_NOTHING;
    return strcmp(last, "DIR") == 0 ? COMPLETE_DIRECTORIES : COMPLETE_FILES;
}

/* Prints "a|b|c:N" or "[a]" as a list, less the words that have a part to fill in. */
static void print_words(const char *argument)
{
    for (const char *at = argument; *at; at += strspn(at, "|[]")) {
        size_t length = strcspn(at, "|[]");
        if (length && length == strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789-"))
            printf(" %.*s", (int)length, at);
        at += length;
    }
}

/* Whether to offer a row. Where two have one name, only the earlier is parsed. */
static bool is_offered(const struct option_parser *parser, const struct option_spec *option)
{
    for (struct option_row row = {0}; options_next_row(parser, &row) && row.option != option;)
        if (option->name && row.option->name && strcmp(option->name, row.option->name) == 0)
            return false;
    return option->help;
}

static const char *const bash_kinds[] = {"nothing", "file", "directory", "words"};

static void print_bash_option(const char *dashes, const char *name,
                              const struct option_spec *option)
{
    printf("            [%s%s]='", dashes, name);
    if (option_needs_argument(option)) {
        enum completion completion = completion_of(option->argument);
        fputs(bash_kinds[completion], stdout);
        if (completion == COMPLETE_WORDS)
            print_words(option->argument);
    }
    puts("'");
}

void print_bash_tables(void)
{
    fputs("\n_faro_describe() {\n    commands='", stdout);
    for (size_t i = 0; commands[i]; i++)
        printf("%s%s", i ? " " : "", commands[i]->name);
    puts("'\n    case $1 in");
    for (size_t i = 0; commands[i]; i++) {
        struct command_line line = {commands[i]};
        command_line_init(&line);
        printf("    %s)\n        operands=%s\n        options=(\n", commands[i]->name,
               bash_kinds[operand_completion(commands[i])]);
        for (struct option_row row = {0}; options_next_row(&line.parser, &row);) {
            if (!is_offered(&line.parser, row.option))
                continue;
            if (row.option->letter)
                print_bash_option("-", (char[]){row.option->letter, 0}, row.option);
            if (row.option->name)
                print_bash_option("--", row.option->name, row.option);
        }
        puts("        )\n        ;;");
    }
    puts("    esac\n}");
}

/* Prints text inside single quotes, and inside a specification for _arguments. */
static void print_zsh_literal(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
    }
}

static const char *const zsh_actions[] = {" ", "_files", "_files -/"};

static void print_zsh_option(const char *dashes, const char *name, const struct option_spec *option)
{
    bool is_long = dashes[1], required = option_needs_argument(option);
    /* Whether the argument may be attached, or must be. A letter never has an optional one. */
    const char *joint = "";
    if (required)
        joint = is_long ? "=" : "+";
    else if (option->argument && is_long)
        joint = "=-";

    printf(" \\\n        '*%s%s%s[", dashes, name, joint);
    print_zsh_literal(option->help);
    putchar(']');
    if (*joint) {
        fputs(required ? ":" : "::", stdout);
        print_zsh_literal(option->argument);
        enum completion completion = completion_of(option->argument);
        if (completion == COMPLETE_WORDS) {
            fputs(":(", stdout);
            print_words(option->argument);
            putchar(')');
        } else {
            printf(":%s", zsh_actions[completion]);
        }
    }
    putchar('\'');
}

static void print_zsh_command(const struct command *command)
{
    struct command_line line = {command};
    command_line_init(&line);
    printf("%s)\n    _arguments -s -S", command->name);
    for (struct option_row row = {0}; options_next_row(&line.parser, &row);) {
        if (!is_offered(&line.parser, row.option))
            continue;
        if (row.option->letter)
            print_zsh_option("-", (char[]){row.option->letter, 0}, row.option);
        if (row.option->name)
            print_zsh_option("--", row.option->name, row.option);
    }
    enum completion operands = operand_completion(command);
    if (operands != COMPLETE_NOTHING)
        printf(" \\\n        '*:operand:%s'", zsh_actions[operands]);
    puts("\n    ;;");
}

void print_zsh_completion(void)
{
    puts("#compdef faro\n\nlocal -a subcommands=(");
    for (size_t i = 0; commands[i]; i++) {
        printf("    '%s:", commands[i]->name);
        print_zsh_literal(commands[i]->summary);
        puts("'");
    }
    puts(")\n"
         "if [[ $CURRENT == 2 || ($CURRENT == 3 && $words[2] == help) ]]; then\n"
         "    _describe command subcommands\n"
         "    return\n"
         "fi\n\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    for (size_t i = 0; commands[i]; i++)
        print_zsh_command(commands[i]);
    puts("esac");
}
