/*
 * What a command is, and what the frame does for it. Each command is one file that defines
 * `const struct command <name>_command`.
 *
 * The frame parses the options, opens the engine, shows progress while `run` runs, then writes
 * --stats, prints a failure's message and picks the exit status. A command returns its failures
 * and never exits. It may print with stdio: the frame flushes and checks standard output.
 */
#ifndef FARO_COMMAND_H
#define FARO_COMMAND_H

#include "jobs/input.h"
#include "options.h"

/* The options that every command has. The engine has taken in all but the last group. */
struct resource_settings {
    uint64_t memory_bytes;
    uint64_t workers;
    struct text_list local_dirs;
    faro_io io;
    faro_direct direct;
    bool progress, quiet;
    const char *stats_path, *trace_path;

    faro_codec codec; /* for segments too */
    bool fsync;
    bool explain; /* print the plan, with explain(), and do nothing */
};

struct invocation {
    void *settings;            /* the command's own: `settings_bytes`, zeroed before parsing */
    struct text_list operands; /* for a command that reads records, none becomes "-" */
    bool operands_given;
    struct resource_settings resources;
    struct input_options records; /* the record options, ready for input_open() */
    const char *resume_dir;
    struct faro_engine *engine;
    int exit_status; /* if set, in place of 0 or 2 */
};

struct command {
    const char *name;
    const char *summary;     /* a phrase, for the list of commands */
    const char *usage;       /* what follows "faro NAME " */
    const char *description; /* whole lines of at most 80 columns, as is `examples` */
    const char *examples;    /* indented by two spaces */
    const struct option_spec *options;
    size_t settings_bytes;
    bool reads_records;          /* takes the record options */
    bool explains;               /* takes --explain */
    bool resumes;                /* takes --resume */
    operand_fn *claim;           /* optional */
    const char *const *favoured; /* optional: see struct option_parser */
    faro_status (*run)(struct invocation *invocation);
    void (*free_settings)(void *settings); /* optional: frees what its own setters allocated */
};

extern const struct command partition_command, cat_command, inspect_command, plan_command,
    sort_command, shuf_command, reduce_command, join_command, serve_command, doctor_command;

/* Prints "faro: " and a line on standard error, unless --quiet. From any thread. */
void warn_user(const char *format, ...) PRINTF_LIKE(1);

/* Prints one line of the plan for --explain: "label: text". */
void explain(const char *label, const char *format, ...) PRINTF_LIKE(2);
/*
 * Prints the lines that end every plan: input size, workers, memory, I/O, and the spills and
 * scratch space to expect when the job must hold `held_bytes`. UINT64_MAX is an unknown size.
 */
void explain_resources(const struct invocation *invocation, uint64_t input_bytes,
                       uint64_t held_bytes);

#endif
