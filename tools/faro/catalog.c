#include "catalog.h"

#include "record_options.h"
#include "resources.h"
#include "resumption.h"

const struct command *const commands[] = {
    &partition_command, &cat_command,  &inspect_command,
    &plan_command,      &sort_command, &shuf_command,
    &reduce_command,    &join_command, &serve_command,
    &doctor_command,    NULL,
};

const struct command overview = {
    .name = "faro",
    .summary = "shuffle engine for files larger than memory",
    .usage = "COMMAND [OPTION]... [FILE]...",
    .description =
        "Partitions, sorts, shuffles, groups and joins files of any size, within a memory\n"
        "budget and on every core.\n",
    .examples = "  faro partition -n 200 --by user_id -o out events.csv\n"
                "  faro cat out -p 17 | ./reducer\n"
                "  faro sort -k1,1 -k2,2n -S 4G -o sorted.bed reads.bed\n",
};

void print_overview(FILE *to)
{
    fprintf(to, "Usage: faro %s\n%s\nCommands:\n", overview.usage, overview.description);
    for (size_t i = 0; commands[i]; i++)
        fprintf(to, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    fprintf(to, "\nExamples:\n%s\n", overview.examples);
    fputs("'faro COMMAND --help' lists its options; 'faro --version' names the release.\n", to);
}

void print_version(void)
{
    puts("faro " FARO_VERSION);
}

static faro_status answer_help(const struct option_spec *option, void *field, const char *text)
{
    struct frame *frame = field;
    const struct command *command = frame->command;
    printf("Usage: faro %s %s\n%s", command->name, command->usage, command->description);
    options_print_help(&frame->parser);
    printf("\nExamples:\n%s", command->examples);
    frame->parser.stopped = true;
    return FARO_OK;
}

static faro_status answer_version(const struct option_spec *option, void *field, const char *text)
{
    print_version();
    ((struct frame *)field)->parser.stopped = true;
    return FARO_OK;
}

static const struct option_spec questions[] = {
    {"help", 0, NULL, "print this help", answer_help},
    {NULL, 'h', NULL, NULL, answer_help}, /* unless the command has another use for it */
    {"version", 0, NULL, "print the version", answer_version},
    {0},
};

void frame_gather_options(struct frame *frame)
{
    const struct command *command = frame->command;
    struct invocation *invocation = &frame->invocation;
    struct option_group *group = frame->groups;
    *group++ = (struct option_group){"Options", command->options, invocation->settings};
    if (command->reads_records)
        *group++ = (struct option_group){"Records", record_options, &invocation->records};
    const char *resources = "Resources";
    *group++ = (struct option_group){resources, resource_options, &invocation->resources};
    if (command->explains)
        *group++ = (struct option_group){resources, explain_options, &invocation->resources};
    if (command->resumes)
        *group++ = (struct option_group){resources, resume_options, invocation};
    *group++ = (struct option_group){"Help", questions, frame};
    frame->parser = (struct option_parser){frame->groups, group - frame->groups, command->claim,
                                           command->favoured};
}
