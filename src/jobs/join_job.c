#include "jobs/request.h"
#include "ops/join/join.h"

struct join_request {
    struct job_request request;
    struct join join;
    const char *right_by, *right_format, *right_separator;
};

#define AT(field) offsetof(struct join_request, field)

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "write to FILE, which appears whole or not at all", option_output_file,
     REQUEST(operation.output.paths), .incidental = true},
    {"how", 0, "inner|left|right|full|semi|anti",
     "the type of join (default: inner); semi prints the LEFT rows that have a match, and anti "
     "those that have none",
     option_choice, AT(join.options.how)},
    {"right-by", 0, "COL[:FLAGS],...", "the key in RIGHT (default: the same as --by)", option_text,
     AT(right_by)},
    {"right-format", 0, "FORMAT",
     "the format of RIGHT (default: the same as --format, or by its extension)", option_text,
     AT(right_format)},
    {"right-separator", 0, "CHAR", "the field separator of RIGHT (default: the same as -t)",
     option_text, AT(right_separator)},
    {"strategy", 0, "auto|broadcast|hash|merge",
     "broadcast loads the smaller input into a hash table, hash partitions both inputs, and merge "
     "sorts both (default: auto)",
     option_choice, AT(join.options.strategy)},
    {"sorted", 0, NULL, "print in key order, and equal keys in input order", option_flag,
     AT(join.options.sorted)},
    /* Without help, which hides the shared option: configure() refuses it. */
    {"files0-from", 0, "FILE", NULL, option_text, REQUEST(files0_from)},
    {0},
};

/* A header and a separator that are given for JSON Lines are meant for the other side. */
static faro_status leave_json_alone(struct input_options *reading,
                                    const struct operand_list *operands)
{
    struct format format;
    if (reading->format)
        TRY(format_parse(reading->format, &format));
    else
        format_from_path(operands->first_name, &format);
    if (format.kind == FORMAT_JSONL) {
        reading->header = INPUT_HEADER_BY_FORMAT;
        reading->separator_given = false;
    }
    return FARO_OK;
}

/* The record options apply to both sides, except where the right one has its own. */
static faro_status configure(struct job_request *request)
{
    const struct join_request *own = (struct join_request *)request;
    struct input_options *right = &request->reading[SIDE_RIGHT];
    if (request->operands[SIDE_RIGHT].count != 1 || request->files0_from)
        return fail(FARO_E_ARGUMENT, "join takes two inputs, LEFT and RIGHT");
    request->reading[SIDE_LEFT].are_shared = true;
    *right = request->reading[SIDE_LEFT];
    right->by = own->right_by ?: right->by;
    right->format = own->right_format ?: right->format;
    right->rejects_follow = true;
    right->separator_given |= own->right_separator != NULL;
    if (own->right_separator && parse_separator(own->right_separator, &right->separator))
        return fail_at(FARO_E_ARGUMENT, "{right-separator}");
    TRY(leave_json_alone(&request->reading[SIDE_LEFT], &request->operands[SIDE_LEFT]));
    return leave_json_alone(right, &request->operands[SIDE_RIGHT]);
}

const struct job_type join_job = {
    .name = "join",
    JOB_REQUEST(struct join_request, join),
    .options = options,
    .methods = &join_operator,
    .configure = configure,
    .has_two_inputs = true,
    .makes_rows = true,
};
