#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "base/option_names.h"
#include "jobs/request.h"
#include "ops/shuf/shuf.h"
#include "source/operand_names.h"

#define GLOBS_MAX 256
#define WEIGHT_MAX 1000
/* With SPLITS_MAX of them, their millionths still add up within 64 bits. */
#define SHARE_MAX 1000000000

struct weighted_glob {
    const char *text; /* the option's, which goes on after `size` */
    size_t size;
    uint32_t weight;
    bool has_matched;
};

struct shuf_request {
    struct job_request request;
    struct shuf shuf;
    struct weighted_glob globs[GLOBS_MAX];
    unsigned glob_count;
};

/* A decimal number of up to `most`, in SHUF_UNIT, whatever the locale. `unit` may follow it. */
static bool parse_decimal(const char *text, uint64_t most, const char *unit, uint64_t *number)
{
    const char *at = text;
    for (*number = 0; isdigit((uint8_t)*at) && *number <= most * SHUF_UNIT; at++)
        *number = 10 * *number + (*at - '0') * SHUF_UNIT;
    if (*at == '.' && isdigit((uint8_t)at[1]))
        for (uint64_t place = SHUF_UNIT / 10; isdigit((uint8_t) * ++at) && place; place /= 10)
            *number += (*at - '0') * place;
    return at > text && *number <= most * SHUF_UNIT && (!*at || strcmp(at, unit) == 0);
}

static faro_status set_seed(const struct option_spec *option, void *field, const char *text)
{
    struct job_request *request = field;
    request->seed_given = true;
    return option_count(option, &request->operation.seed, text);
}

static faro_status set_percent(struct shuf *shuf, const char *text)
{
    uint64_t percent;
    if (!parse_decimal(text, 100, "%", &percent))
        return fail(FARO_E_ARGUMENT,
                    "'%s' is not a percentage from 0%% to 100%%, with up to six decimals", text);
    shuf->percent = shuf->has_percent ? MIN(percent, shuf->percent) : percent;
    shuf->has_percent = true;
    return FARO_OK;
}

/* As in GNU shuf, the least of several counts wins. */
static faro_status set_count(const struct option_spec *option, void *field, const char *text)
{
    struct shuf_request *own = field;
    struct sink_options *output = &own->request.operation.output;
    if (strchr(text, '%'))
        return set_percent(&own->shuf, text);
    uint64_t count;
    TRY(option_count(option, &count, text));
    output->limit = output->limited ? MIN(count, output->limit) : count;
    output->limited = true;
    return FARO_OK;
}

static faro_status check_split_name(const struct sink_options *output, const char *name)
{
    /* Readers pass over a name that begins with '_', and take one with '-' for an option. */
    bool is_plain = *name && *name != '_' && *name != '-' && strlen(name) <= SPLIT_NAME_MAX;
    for (const uint8_t *at = (const uint8_t *)name; *at; at++)
        is_plain &= *at >= 0x80 || isalnum(*at) || *at == '_' || *at == '-';
    if (!is_plain)
        return fail(FARO_E_ARGUMENT,
                    "%s cannot name a folder; use up to %d letters and digits, with '-' or '_' "
                    "after the first",
                    quoted_text(bytes_of_string(name)).text, SPLIT_NAME_MAX);
    for (unsigned i = 0; i < output->split_count; i++)
        if (strcasecmp(output->splits[i].name, name) == 0)
            return fail(FARO_E_ARGUMENT, "'%s' is named twice; add up its shares", name);
    if (output->split_count == SPLITS_MAX)
        return fail(FARO_E_ARGUMENT, "there can be %d splits at most", SPLITS_MAX);
    return FARO_OK;
}

static faro_status add_split(struct shuf_request *own, char *item)
{
    struct sink_options *output = &own->request.operation.output;
    const char *name = strsep(&item, "=");
    uint64_t share;
    if (!item || !parse_decimal(item, SHARE_MAX, "%", &share) || !share)
        return fail(FARO_E_ARGUMENT, "'%s' needs a share above 0; write them like train=98,valid=2",
                    name);
    TRY(check_split_name(output, name));
    own->shuf.shares[output->split_count] = share;
    memcpy(output->splits[output->split_count++].name, name, strlen(name) + 1);
    return FARO_OK;
}

static faro_status add_splits(const struct option_spec *option, void *field, const char *text)
{
    char *copy = strdup(text), *rest = copy;
    faro_status status = copy ? FARO_OK : fail_memory();
    while (rest && !status)
        status = add_split(field, strsep(&rest, ","));
    free(copy);
    return status;
}

static faro_status add_weight(const struct option_spec *option, void *field, const char *text)
{
    struct shuf_request *own = field;
    const char *equals = strrchr(text, '=');
    uint64_t weight;
    if (!equals || equals == text || equals - text >= PATH_MAX ||
        !parse_decimal(equals + 1, WEIGHT_MAX, "", &weight))
        return fail(FARO_E_ARGUMENT,
                    "'%s' is not a glob and a number from 0 to %d, with up to six decimals; write "
                    "it like 'wiki-*=2.5'",
                    text, WEIGHT_MAX);
    if (own->glob_count == GLOBS_MAX)
        return fail(FARO_E_ARGUMENT, "there can be %d weights at most", GLOBS_MAX);
    own->globs[own->glob_count++] = (struct weighted_glob){text, equals - text, .weight = weight};
    return FARO_OK;
}

static const struct option_spec options[] = {
    {"seed", 0, "N", "the same seed gives the same order, in every release (default: random)",
     set_seed},
    {"head-count", 'n', "COUNT",
     "write a random sample: the first COUNT records of the shuffle, or a percentage like 1%",
     set_count},
    {"weight", 0, "GLOB=X",
     "write each record of the inputs that match GLOB X times on average; may be repeated",
     add_weight},
    {"split", 0, "NAME=SHARE,...",
     "divide the records among folders under -o in these proportions, as in train=98,valid=2",
     add_splits},
    {"by", 0, "COL[:FLAGS],...",
     "shuf has no key, except with --split: records with equal keys go to the same split",
     option_by, REQUEST(reading[0].by)},
    {0},
};

static bool repeats_records(const struct shuf_request *own)
{
    for (unsigned i = 0; i < own->glob_count; i++)
        if (own->globs[i].weight > SHUF_UNIT)
            return true;
    return false;
}

static faro_status configure(struct job_request *request)
{
    request->reading->reads_only_columns = request->reading->select != NULL;
    const struct shuf_request *own = (struct shuf_request *)request;
    struct sink_options *output = &request->operation.output;
    output->keys_name_splits = request->reading->by;
    if (output->keys_name_splits && !output->split_count)
        return fail(FARO_E_ARGUMENT,
                    "without {split}, shuf has no key; faro sort {by COL:R} shuffles groups of "
                    "equal keys");
    if (output->keys_name_splits && output->shards && (output->limited || own->shuf.has_percent))
        return fail(FARO_E_ARGUMENT, "with {by} and {head-count}, a split's count is not known "
                                     "beforehand; use {shard-records} in place of {shards}");
    if (output->split_count > 1 && !output->keys_name_splits && repeats_records(own))
        job_warn(request->operation.job, "%s",
                 spell_options("copies of a weighted record may go to different splits; {by} "
                               "keeps them together")
                     .text);
    return FARO_OK;
}

/* A glob may match any run of whole names in the path: the file's, or a directory's above it. */
static bool glob_matches(const struct weighted_glob *glob, const char *path)
{
    char copy[PATH_MAX], *pattern = copy;
    *(char *)mempcpy(copy, glob->text, glob->size) = '\0';
    for (size_t size = glob->size; size > 1 && pattern[size - 1] == '/';)
        pattern[--size] = '\0';
    while (strncmp(pattern, "./", 2) == 0)
        pattern += 2;
    for (const char *at = path; fnmatch(pattern, at, FNM_PATHNAME | FNM_LEADING_DIR) != 0; at++)
        if (!(at = strchr(at, '/')))
            return false;
    return true;
}

static void weigh_operand(void *context, size_t index, const char *name)
{
    struct shuf_request *own = context;
    uint32_t *weight = (uint32_t *)own->shuf.weights.data + index;
    *weight = SHUF_UNIT;
    for (struct weighted_glob *glob = own->globs; glob < own->globs + own->glob_count; glob++) {
        if (glob_matches(glob, name)) {
            glob->has_matched = true;
            *weight = glob->weight;
        }
    }
}

static faro_status weigh_operands(struct shuf_request *own, const struct input *input)
{
    TRY(region_reserve(&own->shuf.weights, input->job->budget,
                       input->operand_count * sizeof(uint32_t)));
    TRY(input_each_name(input, weigh_operand, own));
    for (const struct weighted_glob *glob = own->globs; glob < own->globs + own->glob_count; glob++)
        if (!glob->has_matched)
            return fail(FARO_E_ARGUMENT,
                        "{weight}: '%.*s' matches no input; they have names like %s",
                        (int)glob->size, glob->text, input->name);
    return FARO_OK;
}

static faro_status bind_inputs(struct job_request *request)
{
    struct shuf_request *own = (struct shuf_request *)request;
    return own->glob_count ? weigh_operands(own, request->operation.inputs[0]) : FARO_OK;
}

const struct job_type shuf_job = {
    .name = "shuf",
    JOB_REQUEST(struct shuf_request, shuf),
    .options = options,
    .methods = &shuf_operator,
    .configure = configure,
    .bind_inputs = bind_inputs,
    .resumes = true,
    .writes_shards = true,
    .counts_records = true,
};
