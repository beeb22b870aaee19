#include <unistd.h>

#include "jobs/output_options.h"
#include "ops/mapreduce/mapreduce.h"
#include "source/dialect.h"

struct mapreduce_request {
    struct job_request request;
    struct mapreduce mapreduce;
};

/* The shell would take an empty command for one that does nothing. */
static faro_status set_command(const struct option_spec *option, void *field, const char *text)
{
    if (!text[strspn(text, " \t\n")])
        return fail(FARO_E_ARGUMENT, "the command is empty; leave the option out to have none");
    return option_sole_text(option, field, text);
}

#define AT(field) offsetof(struct mapreduce_request, mapreduce.field)

static const struct option_spec options[] = {
    {"mapper", 0, "COMMAND", "reads input lines, and prints lines of a key, a tab and a value",
     set_command, AT(commands[ROLE_MAPPER])},
    {"combiner", 0, "COMMAND",
     "combines sorted portions of the mapper's output, before they are shuffled", set_command,
     AT(commands[ROLE_COMBINER])},
    {"reducer", 0, "COMMAND", "reads the lines of one partition, sorted by key", set_command,
     AT(commands[ROLE_REDUCER])},
    {"partitions", 'n', "N", "make N partitions (default: 1, or as many as the dataset has)",
     option_count, AT(partitions), 1, PARTITIONS_MAX},
    {"output", 'o', "DIR", "write to DIR, which is new or empty; repeat it to spread over disks",
     option_texts, REQUEST(operation.output.paths)},
    {"by", 0, "COL[:FLAGS],...",
     "the key in the mapper's lines or, with no mapper, in the input (default: up to the first "
     "tab)",
     option_sole_text, AT(by)},
    {"sort-by", 0, "COLS",
     "sort each key's lines by these columns, written as for --by (default: input order)",
     option_sole_text, AT(sort_by)},
    HASH_OPTIONS,
    {"suffix", 0, "TEXT",
     "the output files' name extension; .gz, .zst, .xz, .bz2 and .lz4 compress them", option_text,
     REQUEST(operation.output.suffix)},
    {"force", 0, NULL, "replace a dataset that is already in DIR; other files are never removed",
     option_flag, REQUEST(operation.output.force)},
    {0},
};

static faro_status check(const struct job_request *request)
{
    const struct mapreduce *mapreduce = request->operation.state;
    TRY(output_require_dirs(&request->operation.output, "results"));
    if (request->output_plan.select &&
        (mapreduce->commands[ROLE_MAPPER] || mapreduce->commands[ROLE_REDUCER]))
        return fail(FARO_E_ARGUMENT, "the commands choose what is written; drop {select}, and end "
                                     "the last of them with '| cut -f COLUMNS'");
    if (request->reading->zero_terminated)
        return fail(FARO_E_ARGUMENT, "commands take lines that end with a newline; drop "
                                     "{zero-terminated}");
    return FARO_OK;
}

static bool is_one_dataset(const struct operand_list *operands)
{
    char manifest[PATH_MAX];
    text_print(manifest, sizeof manifest, "%s/" MANIFEST_NAME, operands->first_name);
    return operands->count == 1 && access(manifest, F_OK) == 0;
}

static faro_status configure(struct job_request *request)
{
    struct mapreduce *mapreduce = request->operation.state;
    struct input_options *reading = request->reading;
    bool has_mapper = mapreduce->commands[ROLE_MAPPER];
    TRY(check(request));
    request->operation.output.is_dataset = true;
    mapreduce->format = format_of_kind(FORMAT_LINES);
    TRY(dialect_apply_options(reading, &mapreduce->format));
    TRY(format_check(&mapreduce->format));
    mapreduce->format.blanks = BLANK_NONE;
    if (!has_mapper) {
        reading->by = mapreduce->by;
        reading->columns = &mapreduce->sort_by;
        reading->column_count = mapreduce->sort_by != NULL;
    }
    /* Hadoop reads lines, whatever a file's name, and so do we unless told of columns. */
    reading->raw = reading->as_hadoop = !input_options_describe_records(reading) &&
                                        !reading->column_count &&
                                        (has_mapper || !is_one_dataset(request->operands));
    /* Every mapper gets the header. A data line that was mistaken for one would be repeated. */
    if (has_mapper && !reading->raw && !reading->format &&
        reading->header == INPUT_HEADER_BY_FORMAT)
        reading->header = INPUT_HEADER_ABSENT;
    mapreduce->rules = reading->rules;
    return has_mapper ? mapreduce_bind_keys(mapreduce) : FARO_OK;
}

const struct job_type mapreduce_job = {
    .name = "mapreduce",
    JOB_REQUEST(struct mapreduce_request, mapreduce),
    .options = options,
    .methods = &mapreduce_operator,
    .configure = configure,
};
