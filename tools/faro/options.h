/*
 * Options as tables: one row gives an option's parsing, help, man page entry and completion.
 * Parsing follows GNU: letters cluster, long names abbreviate, options and operands mix, and `--`
 * ends the options.
 *
 *     static const struct option_spec options[] = {
 *         {"output", 'o', "FILE", "write to FILE", option_text, offsetof(struct settings, output)},
 *         {0},
 *     };
 */
#ifndef FARO_OPTIONS_H
#define FARO_OPTIONS_H

#include "base/bytes.h"
#include "base/status.h"
#include "base/text.h"

/* Rows leave out the fields that they do not need, and setters ignore what they do not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct option_spec;

/*
 * Stores `text`, which lasts for good and is NULL without an argument, in `field`. The parser puts
 * the option's name before a failure's message.
 */
typedef faro_status option_fn(const struct option_spec *option, void *field, const char *text);

struct option_spec {
    const char *name; /* without the dashes; NULL if there is only a letter */
    char letter;      /* or 0 */
    /*
     * As the help shows it, or NULL for none. One in [brackets] is optional, and only after `=`.
     * Shells complete FILE, DIR and lower-case words, as in "on|off".
     */
    const char *argument;
    const char *help;   /* one phrase, wrapped when printed; NULL hides the option */
    option_fn *set;     /* NULL ends the table */
    size_t offset;      /* of the field in the settings */
    uint64_t low, high; /* the bounds for option_count(), or whatever `set` likes */
};

struct number_range {
    bool given;
    uint64_t first, last; /* inclusive */
};

/* Ready-made setters, each with the type of its field. */
option_fn option_flag;      /* bool */
option_fn option_text;      /* const char * */
option_fn option_sole_text; /* the same, but a second, different one is refused */
option_fn option_texts;     /* struct text_list, for an option that may be repeated */
option_fn option_count;     /* uint64_t, from `low` to `high`; a `high` of 0 is no bound */
option_fn option_size;      /* uint64_t bytes, from 512K, 64M, 25% ...; a bare number is bytes */
option_fn option_range;     /* struct number_range, from 3 or 3-7 */
option_fn option_choice; /* an int or enum: the word's place, from 0, in an `argument` like "a|b" */

/* A number with b, K, M, G ... for powers of 1024, or with % for a share of the memory. */
faro_status parse_size(const char *text, uint64_t bare_unit_bytes, uint64_t *bytes);
faro_status text_list_add(struct text_list *list, const char *text);

/* A table with the settings that its offsets refer to. */
struct option_group {
    const char *title;
    const struct option_spec *options;
    void *settings;
};

/*
 * Sees each operand before it is stored, with the arguments that follow, and may claim it and some
 * of those by setting *taken.
 */
typedef faro_status operand_fn(void *settings, char *const *arguments, size_t *taken);

struct option_parser {
    const struct option_group *groups; /* where two have a letter or a name, the earlier has it */
    size_t group_count;
    operand_fn *claim; /* optional; gets the first group's settings */
    /* Optional, and ends with NULL: these and the first group's names win every abbreviation. */
    const char *const *favoured;

    /* Results. */
    bool letter_given[128];
    bool stopped; /* a setter may say so, to leave the remaining arguments unread */
};

/* A row, with the group that it is in. All zeroes stands before the first row. */
struct option_row {
    const struct option_spec *option;
    size_t group;
};

bool options_next_row(const struct option_parser *parser, struct option_row *row);
bool option_needs_argument(const struct option_spec *option);

/* `arguments` ends with NULL. */
faro_status options_parse(struct option_parser *parser, char *const *arguments,
                          struct text_list *operands);
void options_print_help(const struct option_parser *parser);
/* Frees the lists that option_texts() has made. */
void options_free(const struct option_parser *parser);

#endif
