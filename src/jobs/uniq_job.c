#include "jobs/request.h"
#include "ops/uniq/uniq.h"

struct uniq_request {
    struct job_request request;
    struct uniq uniq;
};

#define AT(field) offsetof(struct uniq_request, uniq.field)

/* GNU uniq's options that would mean something else here. The row's `low` is the letter. */
static faro_status refuse_gnu(const struct option_spec *option, void *field, const char *text)
{
    switch (option->low) {
    case 'c':
        return fail(
            FARO_E_ARGUMENT,
            "uniq prints whole records; to count each key, use faro reduce {by COL} {count}");
    case 'd':
        return fail(FARO_E_ARGUMENT, "{repeated} prints every record of a key but the first; for "
                                     "one of each, pipe that into faro uniq");
    case 'u':
        return fail(FARO_E_ARGUMENT, "uniq keeps one record of every key; for the keys that occur "
                                     "once, look for 1 in faro reduce {by COL} {count}");
    default:
        return fail(FARO_E_ARGUMENT, "name the columns to compare with {by}");
    }
}

static const struct option_spec options[] = {
    {"keep", 0, "N", "keep N records of each key (default: 1)", option_count, AT(keep), 1},
    {"last", 0, NULL, "keep the last ones, not the first", option_flag, AT(last)},
    {"sort-by", 0, "COLS",
     "choose the records to keep by this order, written as for --by; they are still printed in "
     "input order",
     option_sole_text, AT(sort_by)},
    {"repeated", 0, NULL, "print the records that would be dropped, and no others", option_flag,
     AT(repeated)},
    {"ignore-case", 'i', NULL, "ignore letter case, in columns without flags of their own",
     option_flag, AT(ignore_case)},

    {"count", 'c', NULL, NULL, refuse_gnu, 0, 'c'},
    {NULL, 'd', NULL, NULL, refuse_gnu, 0, 'd'},
    {"all-repeated", 'D', "[METHOD]", NULL, refuse_gnu, 0, 'd'},
    {"unique", 'u', NULL, NULL, refuse_gnu, 0, 'u'},
    {"skip-fields", 'f', "N", NULL, refuse_gnu},
    {"skip-chars", 's', "N", NULL, refuse_gnu},
    {"check-chars", 'w', "N", NULL, refuse_gnu},
    {0},
};

static faro_status configure(struct job_request *request)
{
    struct uniq *uniq = request->operation.state;
    uniq->keep = uniq->keep ?: 1;
    uniq->by = request->reading->by;
    request->reading->columns = &uniq->sort_by;
    request->reading->column_count = uniq->sort_by != NULL;
    return FARO_OK;
}

const struct job_type uniq_job = {
    .name = "uniq",
    JOB_REQUEST(struct uniq_request, uniq),
    .options = options,
    .methods = &uniq_operator,
    .configure = configure,
    .resumes = true,
    .writes_shards = true,
    .counts_records = true,
};
