/* The faro command: picks a subcommand and runs it as command.h describes. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/option_names.h"
#include "catalog.h"
#include "interrupt.h"
#include "progress.h"
#include "stats_files.h"

#define EXIT_BAD_WORD 1
#define EXIT_TROUBLE 2

/*
 * Read by jemalloc. Large memory comes from regions and nothing is allocated per record, so the
 * heap is tuned to be small: one arena, no thread caches, no huge pages, free pages returned.
 */
const char *malloc_conf = "narenas:1,tcache:false,thp:never,dirty_decay_ms:0,muzzy_decay_ms:0";

static void pass_warning(void *context, const char *message)
{
    warn_user("%s", message);
}

static faro_status parse(struct command_line *line, char *const *arguments)
{
    struct invocation *invocation = &line->invocation;
    command_line_init(line);
    TRY(job_create(NULL, line->command->type ?: &line->type, &invocation->handle));
    invocation->handle->whole_process = true;
    invocation->job = &invocation->handle->job;
    line->parser.job = invocation->handle;
    TRY(faro_job_on_warning(invocation->handle, pass_warning, NULL));
    return options_parse(&line->parser, arguments, &invocation->operands);
}

static faro_status flush_stdout(void)
{
    return fflush(stdout) || ferror(stdout) ? fail_errno("cannot write standard output") : FARO_OK;
}

static faro_status run(struct command_line *line)
{
    struct invocation *invocation = &line->invocation;
    struct stats_files files;
    if (invocation->quiet)
        warnings_mute();
    TRY(job_open_context(invocation->handle));
    TRY(stats_files_begin(&files, invocation));

    struct failure failure = {0};
    progress_start(invocation);
    failure_keep(&failure, line->command->run(invocation));
    progress_stop();
    failure_keep(&failure, flush_stdout());
    failure_keep(&failure, stats_files_end(&files, invocation->handle));
    return failure_raise(&failure);
}

/* Prints a failure's message, and gives the exit status. */
static int report_failure(faro_status status)
{
    if (status == FARO_OK)
        return EXIT_SUCCESS;
    if (status == FARO_E_CANCELLED)
        raise(SIGPIPE);
    fprintf(stderr, "faro: %s\n", message_get());
    return EXIT_TROUBLE;
}

static int run_command(const struct command *command, char *const *arguments)
{
    struct command_line line = {command, {.settings = calloc(1, MAX(command->settings_bytes, 1))}};
    if (!line.invocation.settings)
        return report_failure(fail_memory());
    faro_status status = parse(&line, arguments);
    int exit_status = report_failure(status);
    if (status && line.invocation.handle && sort_met_bad_word(line.invocation.handle))
        exit_status = EXIT_BAD_WORD;
    else if (status)
        fprintf(stderr, "Try 'faro %s --help'.\n", command->name);
    else
        exit_status = report_failure(line.parser.stopped ? flush_stdout() : run(&line));

    faro_job_destroy(line.invocation.handle);
    option_table_free(command->options, line.invocation.settings);
    free(line.invocation.operands.items);
    free(line.invocation.settings);
    return line.invocation.exit_status ? line.invocation.exit_status : exit_status;
}

/* Undoes what a parent may have left behind. */
static void reset_process(void)
{
    /* A closed pipe ends us quietly, and a file size limit is an error like a full disk. */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* or the statuses of mapreduce's commands would be lost */
    interrupts_catch();

    /* Fill closed streams, so that no file of ours takes their numbers. Any use still fails. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int count, char **arguments)
{
    reset_process();
    process_option_style = OPTIONS_AS_FLAGS;
    /* Under GNU sort's name, it follows the environment's locale as that does. */
    if (count && strcmp(basename(arguments[0]), "sort") == 0) {
        arguments[0] = "--locale=env";
        return run_command(&sort_command, arguments);
    }
    if (count < 2) {
        print_overview(stderr);
        return EXIT_TROUBLE;
    }
    bool wants_help = strcmp(arguments[1], "help") == 0 || strcmp(arguments[1], "--help") == 0 ||
                      strcmp(arguments[1], "-h") == 0;
    const char *name = arguments[wants_help && count > 2 ? 2 : 1];
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return run_command(commands[i],
                               wants_help ? (char *[]){"--help", NULL} : arguments + 2);

    if (strcmp(name, "--version") == 0)
        print_version();
    else if (wants_help && count == 2)
        print_overview(stdout);
    else
        return report_failure(refuse_command(name));
    return report_failure(flush_stdout());
}
