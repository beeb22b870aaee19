/* Walks a command line against option tables, and prints the tables as help. */
#include "options.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

#define HELP_INDENT 30
#define HELP_WIDTH 80

static bool step_row(const struct option_parser *parser, struct option_row *row)
{
    row->option = row->option ? row->option + 1 : parser->groups[0].options;
    while (!row->option || !row->option->set) {
        if (++row->group == parser->group_count)
            return false;
        row->option = parser->groups[row->group].options;
    }
    return true;
}

/* Whether the command gives a shared option's name a meaning of its own. */
static bool is_overridden(const struct option_parser *parser, struct option_row row)
{
    if (!row.group || !row.option->name)
        return false;
    FOR_EACH_OPTION (own, parser->groups[0].options)
        if (own->name && strcmp(own->name, row.option->name) == 0)
            return true;
    return false;
}

bool options_next_row(const struct option_parser *parser, struct option_row *row)
{
    while (step_row(parser, row))
        if (!is_overridden(parser, *row))
            return true;
    return false;
}

static bool find_letter(const struct option_parser *parser, char letter, struct option_row *row)
{
    for (*row = (struct option_row){0}; options_next_row(parser, row);)
        if (row->option->letter == letter)
            return true;
    return false;
}

/* Those that came after release 0.1. An abbreviation that meant another option then still does. */
static const char *const later_options[] = {
    "all-comments",  "count-distinct", "date-format", "encoding",       "escape", "first",
    "force",         "hash",           "hash-types",  "last",           "level",  "limit",
    "locale",        "median",         "null",        "number-format",  "order",  "output-format",
    "parquet-codec", "quantile",       "rejects",     "row-group-size", "select", "shard-records",
    "shard-size",    "skip-lines",     "split",       "stddev",         "weight", "encrypt",
    "push",          "secret-file",    "tls-cert",    "tls-key",        NULL,
};

/* An abbreviation stands for the name of the highest rank that it fits. */
static int rank_of(const struct option_parser *parser, struct option_row row)
{
    if (name_is_among(later_options, row.option->name))
        return -1;
    return parser->favoured &&
           (row.group == 0 || name_is_among(parser->favoured, row.option->name));
}

static faro_status find_name(const struct option_parser *parser, const char *name, size_t length,
                             struct option_row *found)
{
    const struct option_spec *rival = NULL;
    *found = (struct option_row){0};
    for (struct option_row row = {0}; options_next_row(parser, &row);) {
        if (!row.option->name || strncmp(row.option->name, name, length) != 0)
            continue;
        if (!row.option->name[length]) {
            *found = row;
            return FARO_OK;
        }
        int lead = found->option ? rank_of(parser, row) - rank_of(parser, *found) : 1;
        if (lead > 0) {
            *found = row;
            rival = NULL;
        } else if (lead == 0 && strncmp(row.option->name, found->option->name,
                                        strlen(found->option->name)) != 0) {
            rival = row.option;
        }
    }
    if (!found->option)
        return fail(FARO_E_ARGUMENT, "unknown option '--%.*s'", (int)length, name);
    if (rival)
        return fail(FARO_E_ARGUMENT, "option '--%.*s' is ambiguous: it could be --%s or --%s",
                    (int)length, name, found->option->name, rival->name);
    return FARO_OK;
}

/* Gives a row its argument: `attached`, or else the next one on the line if it must have one. */
static faro_status apply(struct option_parser *parser, struct option_row row, const char *attached,
                         char *const **rest)
{
    const struct option_spec *option = row.option;
    void *settings = parser->groups[row.group].settings;
    if (!attached && option_needs_argument(option) && **rest)
        attached = *(*rest)++;
    return settings ? option_set(option, settings, attached)
                    : job_set_option(parser->job, option, attached);
}

static faro_status parse_name(struct option_parser *parser, const char *name, char *const **rest)
{
    size_t length = strcspn(name, "=");
    struct option_row row;
    TRY(find_name(parser, name, length, &row));
    faro_status status = apply(parser, row, name[length] ? name + length + 1 : NULL, rest);
    return status ? fail_at(status, "--%s", row.option->name) : FARO_OK;
}

static faro_status refuse_letter(const char *at)
{
    char option[8];
    snprintf(option, sizeof option, "-%.*s", (int)utf8_first(at).size, at);
    return fail(FARO_E_ARGUMENT, "unknown option %s", quoted_text(bytes_of_string(option)).text);
}

static faro_status parse_letters(struct option_parser *parser, const char *letters,
                                 char *const **rest)
{
    for (const char *at = letters; *at; at++) {
        struct option_row row;
        if (!find_letter(parser, *at, &row))
            return refuse_letter(at);
        bool takes_rest = option_needs_argument(row.option);
        TRY_AT(apply(parser, row, takes_rest && at[1] ? at + 1 : NULL, rest), "-%c", *at);
        if (takes_rest)
            break;
    }
    return FARO_OK;
}

faro_status options_parse(struct option_parser *parser, char *const *arguments,
                          struct text_list *operands)
{
    bool only_operands = false;
    while (*arguments && !parser->stopped) {
        const char *argument = *arguments++;
        if (only_operands) {
            TRY(text_list_add(operands, argument));
        } else if (strcmp(argument, "--") == 0) {
            only_operands = true;
        } else if (argument[0] == '-' && argument[1] == '-') {
            TRY(parse_name(parser, argument + 2, &arguments));
        } else if (argument[0] == '-' && argument[1]) {
            TRY(parse_letters(parser, argument + 1, &arguments));
        } else {
            size_t taken = 0;
            if (parser->claim)
                TRY(parser->claim(parser->job, arguments - 1, &taken));
            if (taken)
                arguments += taken - 1;
            else
                TRY(text_list_add(operands, argument));
        }
    }
    return FARO_OK;
}

/* Prints words in the help column, on a line that has reached `column`. */
static void print_wrapped(const char *text, int column)
{
    if (column + 2 > HELP_INDENT) {
        putchar('\n');
        column = 0;
    }
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", MAX(HELP_INDENT - column, 1), "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_option(const struct option_spec *option)
{
    int column = option->letter ? printf("  -%c", option->letter) : printf("    ");
    if (option->name)
        column += printf("%s--%s", option->letter ? ", " : "  ", option->name);
    if (option_needs_argument(option))
        column += printf(" %s", option->argument);
    else if (option->argument)
        column += printf("[=%s", option->argument + 1);
    print_wrapped(option->help, column);
}

void options_print_help(const struct option_parser *parser)
{
    const char *title = NULL;
    for (struct option_row row = {0}; options_next_row(parser, &row);) {
        if (!row.option->help)
            continue;
        if (title != parser->groups[row.group].title) {
            title = parser->groups[row.group].title;
            printf("\n%s:\n", title);
        }
        print_option(row.option);
    }
}
