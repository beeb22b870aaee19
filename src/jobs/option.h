/*
 * Options as tables. One row gives an option to faro_job_set(), and to the command's parser, help,
 * man page and completions.
 *
 *     static const struct option_spec options[] = {
 *         {"output", 'o', "FILE", "write to FILE", option_text, offsetof(struct settings, output)},
 *         {0},
 *     };
 */
#ifndef JOBS_OPTION_H
#define JOBS_OPTION_H

#include "base/text_list.h"

/* Rows leave out the fields that they do not need, and setters ignore what they do not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct option_spec;

/*
 * Stores `text`, which outlasts the settings and is NULL without an argument, in `field`. The
 * caller puts the option's name before a failure's message.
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
    bool incidental;    /* it does not shape the result, so a resumed job may change it */
};

/* `table` may be NULL. */
#define FOR_EACH_OPTION(option, table)                                                             \
    for (const struct option_spec *(option) = (table); (option) && (option)->set; (option)++)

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

/* For partitions or maps. If `range` is given, sets *begin, and *end to one past its last. */
faro_status number_range_narrow(struct number_range range, uint32_t *begin, uint32_t *end);

/* Calls the row's setter, unless it has an argument too many or too few. */
faro_status option_set(const struct option_spec *option, void *settings, const char *text);
bool option_needs_argument(const struct option_spec *option);
/* `names` ends with NULL. */
bool name_is_among(const char *const *names, const char *name);
/* Frees the lists that option_texts() has made. */
void option_table_free(const struct option_spec *table, void *settings);

#endif
