/* The faro command: picks a subcommand and runs it in the frame that command.h describes. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "catalog.h"
#include "interrupt.h"
#include "progress.h"
#include "report.h"
#include "resources.h"

#define EXIT_TROUBLE 2

/*
 * Read by jemalloc. Large memory comes from regions and nothing is allocated per record, so the
 * heap is tuned to be small: one arena, no thread caches, no huge pages, free pages returned.
 */
const char *malloc_conf = "narenas:1,tcache:false,thp:never,dirty_decay_ms:0,muzzy_decay_ms:0";

static faro_status parse(struct frame *frame, char *const *arguments)
{
    const struct command *command = frame->command;
    struct invocation *invocation = &frame->invocation;
    frame_gather_options(frame);
    TRY(options_parse(&frame->parser, arguments, &invocation->operands));
    invocation->operands_given = invocation->operands.count;
    if (command->reads_records && !invocation->operands_given)
        return text_list_add(&invocation->operands, "-");
    return FARO_OK;
}

static faro_status flush_stdout(void)
{
    return fflush(stdout) || ferror(stdout) ? fail_errno("cannot write standard output") : FARO_OK;
}

static faro_status run_on_engine(struct frame *frame)
{
    struct invocation *invocation = &frame->invocation;
    struct report report;
    TRY(report_begin(&report, invocation));

    struct failure failure = {0};
    progress_start(&invocation->resources, &invocation->engine->stats,
                   !frame->parser.letter_given['o']);
    failure_keep(&failure, frame->command->run(invocation));
    progress_stop();
    failure_keep(&failure, flush_stdout());
    failure_keep(&failure, report_end(&report, frame->command->name, invocation->engine));
    return failure_raise(&failure);
}

static faro_status run(struct frame *frame)
{
    struct invocation *invocation = &frame->invocation;
    if (invocation->resources.quiet)
        warnings_mute();
    invocation->records.warn = warn_user;
    TRY(resources_open_engine(&invocation->resources, &invocation->engine));
    faro_status status = run_on_engine(frame);
    engine_close(invocation->engine);
    return status;
}

/* Prints a failure's message, and gives the exit status. */
static int conclude(faro_status status)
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
    struct frame frame = {command, {.settings = calloc(1, MAX(command->settings_bytes, 1))}};
    if (!frame.invocation.settings)
        return conclude(fail_memory());
    faro_status status = parse(&frame, arguments);
    int exit_status = conclude(status);
    if (status)
        fprintf(stderr, "Try 'faro %s --help'.\n", command->name);
    else
        exit_status = conclude(frame.parser.stopped ? flush_stdout() : run(&frame));

    options_free(&frame.parser);
    if (command->free_settings)
        command->free_settings(frame.invocation.settings);
    free(frame.invocation.operands.items);
    free(frame.invocation.settings);
    return frame.invocation.exit_status ? frame.invocation.exit_status : exit_status;
}

/* Undoes what a parent may have left behind. */
static void settle_process(void)
{
    /* A closed pipe ends us quietly, and a file size limit is an error like a full disk. */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    interrupts_catch();

    /* No file of ours may take a closed stream's number. Its filler fails on every use. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int count, char **arguments)
{
    settle_process();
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
        return conclude(refuse_command(name));
    return conclude(flush_stdout());
}
