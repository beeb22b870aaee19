#include "catalog.h"

#include <ctype.h>
#include <strings.h>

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

/* What other tools call these jobs. */
static const struct {
    const char *word, *command;
} synonyms[] = {
    {"shuffle", "shuf"},         {"sample", "shuf -n COUNT"}, {"dedup", "sort -u"},
    {"deduplicate", "sort -u"},  {"uniq", "sort -u"},         {"unique", "sort -u"},
    {"distinct", "sort -u"},     {"merge", "sort -m"},        {"order", "sort"},
    {"split", "partition"},      {"shard", "partition"},      {"repartition", "partition"},
    {"group", "reduce"},         {"groupby", "reduce"},       {"aggregate", "reduce"},
    {"count", "reduce --count"}, {"info", "inspect"},         {"verify", "inspect --verify"},
    {"version", "--version"},
};

/* Whether they differ by one letter added, dropped or changed at most, or by two that are swapped.
 */
static bool is_typo_of(const char *typed, const char *word)
{
    while (*word && tolower((uint8_t)*typed) == *word)
        typed++, word++;
    if (!*typed || !*word)
        return strlen(typed) + strlen(word) <= 1;
    bool swapped = typed[0] == word[1] && typed[1] == word[0] && !strcasecmp(typed + 2, word + 2);
    return swapped || !strcasecmp(typed + 1, word) || !strcasecmp(typed, word + 1) ||
           !strcasecmp(typed + 1, word + 1);
}

static const char *command_meant_by(const char *typed)
{
    for (size_t i = 0; commands[i]; i++)
        if (is_typo_of(typed, commands[i]->name))
            return commands[i]->name;
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (is_typo_of(typed, synonyms[i].word))
            return synonyms[i].command;
    return NULL;
}

faro_status refuse_command(const char *name)
{
    const char *meant = command_meant_by(name);
    if (meant)
        return fail(FARO_E_ARGUMENT, "'%s' is not a command; try 'faro %s'", name, meant);
    return fail(FARO_E_ARGUMENT, "'%s' is not a command; 'faro --help' lists them", name);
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
