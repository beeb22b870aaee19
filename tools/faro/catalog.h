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
struct frame {
    const struct command *command;
    struct invocation invocation;
    struct option_group groups[6];
    struct option_parser parser;
};

/* Sets up the parser for the frame's command, to store in the frame's invocation. */
void frame_gather_options(struct frame *frame);

#endif
