#include "catalog.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

const struct command *const commands[] = {
    &partition_command,
    &cat_command,
    &inspect_command,
    &plan_command,
    &sort_command,
    &shuf_command,
    &uniq_command,
    &reduce_command,
    &join_command,
    &mapreduce_command,
    &serve_command,
    &doctor_command,
    NULL,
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
    {"shuffle", "shuf"},         {"sample", "shuf -n COUNT"}, {"dedup", "uniq"},
    {"deduplicate", "uniq"},     {"dedupe", "uniq"},          {"unique", "uniq"},
    {"distinct", "uniq"},        {"merge", "sort -m"},        {"order", "sort"},
    {"split", "partition"},      {"shard", "partition"},      {"repartition", "partition"},
    {"group", "reduce"},         {"groupby", "reduce"},       {"aggregate", "reduce"},
    {"count", "reduce --count"}, {"info", "inspect"},         {"verify", "inspect --verify"},
    {"version", "--version"},
};

/* Whether at most one letter is added, dropped or changed, or two are swapped. */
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

static faro_status option_help(const struct option_spec *option, void *field, const char *text)
{
    struct command_line *line = field;
    const struct command *command = line->command;
    printf("Usage: faro %s %s\n%s", command->name, command->usage, command->description);
    options_print_help(&line->parser);
    printf("\nExamples:\n%s", command->examples);
    line->parser.stopped = true;
    return FARO_OK;
}

static faro_status option_version(const struct option_spec *option, void *field, const char *text)
{
    print_version();
    ((struct command_line *)field)->parser.stopped = true;
    return FARO_OK;
}

static const struct option_spec help_options[] = {
    {"help", 0, NULL, "print this help", option_help},
    {NULL, 'h', NULL, NULL, option_help}, /* unless the command has another use for it */
    {"version", 0, NULL, "print the version", option_version},
    {0},
};

#define AT(field) offsetof(struct invocation, field)

static const struct option_spec reporting_options[] = {
    {"progress", 0, NULL, "report progress, even if standard error is not a terminal", option_flag,
     AT(progress)},
    {"quiet", 0, NULL, "no progress, warnings or hints", option_flag, AT(quiet)},
    {"stats", 0, "FILE", "write counts and times to FILE, as JSON", option_text, AT(stats_path)},
    {"trace", 0, "FILE", "write a timeline of workers and disks to FILE, for Perfetto", option_text,
     AT(trace_path)},
    {0},
};

static const struct option_spec explain_options[] = {
    {"explain", 0, NULL, "print the plan and stop", option_flag, AT(explain)},
    {0},
};

void command_line_init(struct command_line *line)
{
    static const char options[] = "Options", resources[] = "Resources";
    const struct command *command = line->command;
    struct invocation *invocation = &line->invocation;
    line->type = (struct job_type){command->name, sizeof(struct job_request)};
    const struct job_type *type = command->type && !command->options ? command->type : &line->type;
    const struct option_group groups[] = {
        {options, type->options ?: command->options, type->options ? NULL : invocation->settings},
        {options, job_type_table(type, TABLE_SHARDS)},
        {options, job_type_table(type, TABLE_LEVEL)},
        {"Records", job_type_table(type, TABLE_RECORDS)},
        {resources, job_type_table(type, TABLE_RESOURCES)},
        {resources, reporting_options, invocation},
        {resources, type->methods ? explain_options : NULL, invocation},
        {resources, job_type_table(type, TABLE_RESUME)},
        {"Help", help_options, line},
    };
    memcpy(line->groups, groups, sizeof groups);
    line->parser = (struct option_parser){line->groups, COUNT_OF(groups), .claim = command->claim,
                                          .favoured = command->favoured};
}

void print_field(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%s: ", label);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}
