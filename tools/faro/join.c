/* faro join: the rows of two inputs, matched on a key. */
#include "jobs/join/join.h"
#include "command.h"
#include "jobs/output_name.h"
#include "record_options.h"
#include "room.h"

struct join_settings {
    const char *output;
    const char *right_by, *right_format, *right_separator;
    enum join_how how;
    enum join_strategy strategy;
    bool sorted;
};

#define AT(field) offsetof(struct join_settings, field)

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "write to FILE, which appears whole or not at all", option_text,
     AT(output)},
    {"how", 0, "inner|left|right|full|semi|anti",
     "which rows come out (default: inner); semi and anti print the left's rows that have a "
     "match, or none",
     option_choice, AT(how)},
    {"right-by", 0, "COL[:FLAGS],...", "the right's key (default: as --by)", option_text,
     AT(right_by)},
    {"right-format", 0, "FORMAT", "the right's format (default: as --format, or by its extension)",
     option_text, AT(right_format)},
    {"right-separator", 0, "CHAR", "what separates the right's fields (default: as -t)",
     option_text, AT(right_separator)},
    {"strategy", 0, "auto|broadcast|hash|merge",
     "a table of the smaller side, a shuffle of both, or a sort of both (default: auto)",
     option_choice, AT(strategy)},
    {"sorted", 0, NULL, "print in key order, and equal keys in input order", option_flag,
     AT(sorted)},
    {0},
};

static faro_status apply_right_options(const struct join_settings *settings,
                                       struct input_options *records)
{
    records->by = settings->right_by ? settings->right_by : records->by;
    records->format = settings->right_format ? settings->right_format : records->format;
    if (!settings->right_separator)
        return FARO_OK;
    records->separator_given = true;
    faro_status status = parse_separator(settings->right_separator, &records->separator);
    return status ? fail_at(status, "--right-separator") : FARO_OK;
}

/* The record options hold for both sides, as far as they can. */
static faro_status open_side(const struct invocation *invocation, enum join_side side,
                             struct input **input)
{
    const struct join_settings *settings = invocation->settings;
    const char *const *operand = &invocation->operands.items[side];
    struct input_options records = invocation->records;
    struct format format;

    records.rejects_follow = side == SIDE_RIGHT;
    records.output = side == SIDE_LEFT ? settings->output : NULL;
    if (side == SIDE_RIGHT)
        TRY(apply_right_options(settings, &records));
    if (records.format)
        TRY(format_parse(records.format, &format));
    else
        format_from_path(*operand, &format);
    if (format.kind == FORMAT_JSONL) { /* --header and -t are meant for the other side */
        records.header = INPUT_HEADER_BY_FORMAT;
        records.separator_given = false;
    }
    return input_open(invocation->engine, operand, 1, &records, input);
}

static faro_status open_inputs(const struct invocation *invocation, struct input *inputs[2])
{
    const char *const *operands = invocation->operands.items;

    if (invocation->operands.count != 2)
        return fail(FARO_E_ARGUMENT, "join takes two inputs, LEFT and RIGHT; see faro join --help");
    if (strcmp(operands[SIDE_LEFT], "-") == 0 && strcmp(operands[SIDE_RIGHT], "-") == 0)
        return fail(FARO_E_ARGUMENT, "only one side can be standard input");
    TRY(open_side(invocation, SIDE_LEFT, &inputs[SIDE_LEFT]));
    return open_side(invocation, SIDE_RIGHT, &inputs[SIDE_RIGHT]);
}

static void explain_join(const struct invocation *invocation, const struct join *join)
{
    struct join_plan plan = join_plan(join);

    explain("strategy", "%s: %s", join_strategy_name(plan.strategy), plan.method);
    explain("shuffle", "%s", plan.shuffle);
    if (plan.misalignment)
        explain("datasets", "%s", plan.misalignment);
    explain_resources(invocation, plan.input_bytes, plan.held_bytes);
}

static faro_status write_join(const struct invocation *invocation, struct join *join,
                              struct input *const inputs[2])
{
    const struct join_settings *settings = invocation->settings;
    struct output_options target = {
        .path = settings->output,
        .sync = invocation->resources.fsync,
        .inputs = {inputs[SIDE_LEFT], inputs[SIDE_RIGHT]},
        .expected_bytes = join_plan(join).input_bytes,
    };
    struct output *output;

    TRY(room_check(invocation, &(struct demand){.held_bytes = join_plan(join).held_bytes}));
    TRY(output_open(invocation->engine, &target, &output));
    faro_status status = join_run(join, output);
    if (status == FARO_OK)
        status = output_commit(output);
    output_close(output);
    return status;
}

static faro_status run(struct invocation *invocation)
{
    const struct join_settings *settings = invocation->settings;
    struct join_options request = {.how = settings->how,
                                   .strategy = settings->strategy,
                                   .warn = warn_user,
                                   .sorted = settings->sorted};
    struct join *join = NULL;

    TRY(output_check_name(settings->output));
    faro_status status = open_inputs(invocation, request.inputs);
    if (status == FARO_OK)
        status = join_open(&request, &join);
    if (status == FARO_OK && invocation->resources.explain)
        explain_join(invocation, join);
    else if (status == FARO_OK)
        status = write_join(invocation, join, request.inputs);
    join_close(join);
    input_close(request.inputs[SIDE_LEFT]);
    input_close(request.inputs[SIDE_RIGHT]);
    return status;
}

const struct command join_command = {
    .name = "join",
    .summary = "match the rows of two inputs on a key",
    .usage = "[OPTION]... LEFT RIGHT",
    .description =
        "Joins two inputs of any size; neither need be sorted. A row has the left's\n"
        "format: its columns, then the right's less the key. A missing side is empty\n"
        "fields. JSON Lines give {\"left\":...,\"right\":...}. Keys match as text unless\n"
        "flagged :n. Rows come in any order, unless --sorted.\n",
    .examples = "  faro join --by customer_id --how left orders.csv customers.csv\n"
                "  faro join --by user.id --right-by id -o out.jsonl events.jsonl.zst users.csv\n"
                "  faro join --how anti urls.txt seen.txt\n",
    .options = options,
    .settings_bytes = sizeof(struct join_settings),
    .reads_records = true,
    .explains = true,
    .run = run,
};
