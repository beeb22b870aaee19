/* Renders the command's catalog as man pages and shell completions, on standard output. */
#ifndef MANUAL_H
#define MANUAL_H

#include "../faro/catalog.h"

void print_overview_page(void);
void print_command_page(const struct command *command);

/* The tables that completion.sh reads. */
void print_bash_tables(void);
void print_zsh_completion(void);

#endif
