/*
 * What a command is. main.c parses its options, opens the engine, shows progress while `run` runs,
 * then writes --stats, prints a failure's message and picks the exit status. A command returns its
 * failures and never exits. It may print with stdio: standard output is flushed and checked for it.
 */
#ifndef FARO_COMMAND_H
#define FARO_COMMAND_H

#include "options.h"

struct invocation {
    /* Every command has one, for the resource options, though only some have an operator. */
    struct faro_job *handle;
    struct job *job; /* the handle's context */
    void *settings;  /* the command's own: `settings_bytes`, zeroed before parsing */
    struct text_list operands;
    bool progress, quiet, explain;
    const char *stats_path, *trace_path;
    const char *plan; /* a job's, as JSON */
    int exit_status;  /* if set, in place of 0 or 2 */
};

struct command {
    const char *name;
    const char *summary;         /* a phrase, for the list of commands */
    const char *usage;           /* what follows "faro NAME " */
    const char *description;     /* whole lines of at most 80 columns, as is `examples` */
    const char *examples;        /* indented by two spaces */
    const struct job_type *type; /* optional: the job that it runs */
    /* Its own options and settings. If it has none, it takes those of its `type`. */
    const struct option_spec *options;
    size_t settings_bytes;
    operand_fn *claim;           /* optional */
    const char *const *favoured; /* optional: see struct option_parser */
    faro_status (*run)(struct invocation *invocation);
};

extern const struct command partition_command, cat_command, inspect_command, plan_command,
    sort_command, shuf_command, uniq_command, reduce_command, join_command, mapreduce_command,
    serve_command, doctor_command;

/* Gives the invocation's job its operands and standard streams, and plans it. */
faro_status plan_job(struct invocation *invocation);
/* Then runs it, or prints its plan. */
faro_status finish_job(struct invocation *invocation);
/* Whether a failure to parse the options is one for which GNU sort exits with 1. */
bool sort_met_bad_word(const struct faro_job *job);

/* Prints "faro: " and a line on standard error, unless --quiet. From any thread. */
void warn_user(const char *format, ...) PRINTF_LIKE(1);

/* Prints one line of a plan or a survey: "label: text". */
void print_field(const char *label, const char *format, ...) PRINTF_LIKE(2);

#endif
