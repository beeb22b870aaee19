/*
 * Parses a command line against option tables (jobs/option.h), as GNU programs do: -nr is -n -r, a
 * long name may be abbreviated, options and operands mix, and `--` ends the options.
 */
#ifndef FARO_OPTIONS_H
#define FARO_OPTIONS_H

#include "jobs/job.h"

/* A table with the settings that its offsets refer to, or NULL if it is the job's. */
struct option_group {
    const char *title;
    const struct option_spec *options;
    void *settings;
};

/*
 * Sees each operand before it is stored, with the arguments that follow, and may claim it and some
 * of those by setting *taken.
 */
typedef faro_status operand_fn(struct faro_job *job, char *const *arguments, size_t *taken);

struct option_parser {
    const struct option_group *groups; /* where two have a letter or a name, the earlier has it */
    size_t group_count;
    struct faro_job *job;
    operand_fn *claim; /* optional */
    /* Optional, and ends with NULL: these and the first group's names win every abbreviation. */
    const char *const *favoured;

    bool stopped; /* set by a setter, to leave the remaining arguments unread */
};

/* A row, with the group that it is in. All zeroes stands before the first row. */
struct option_row {
    const struct option_spec *option;
    size_t group;
};

bool options_next_row(const struct option_parser *parser, struct option_row *row);

/* `arguments` ends with NULL. */
faro_status options_parse(struct option_parser *parser, char *const *arguments,
                          struct text_list *operands);
void options_print_help(const struct option_parser *parser);

#endif
