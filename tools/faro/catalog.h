/* The commands and the options that each takes: for parsing, help, man pages and completions. */
#ifndef FARO_CATALOG_H
#define FARO_CATALOG_H

#include <stdio.h>

#include "command.h"

/* Ends with NULL. */
extern const struct command *const commands[];
/* The texts for faro as a whole. It cannot be run. */
extern const struct command overview;

void print_overview(FILE *to);
void print_version(void);
/* For a name that is no command's. Suggests the one that may have been meant. */
faro_status refuse_command(const char *name);

/* A command with the tables that parse its arguments. */
struct command_line {
    const struct command *command;
    struct invocation invocation;
    struct job_type type; /* has only the resource options, for a command that has its own */
    struct option_group groups[JOB_TABLES + 3];
    struct option_parser parser;
};

/* Sets up `parser` for `command`, to store the options in `invocation`. */
void command_line_init(struct command_line *line);

#endif
