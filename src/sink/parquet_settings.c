#include "sink/parquet_settings.h"

#include "format/parquet/group_encoder.h"

#define GROUP_BYTES_DEFAULT (128 * MIB)
/* Readers give each thread a row group, so a file of short rows needs several groups too. */
#define GROUP_ROWS_DEFAULT ((size_t)1 << 20)
/* Fewer groups are encoded at once, if they would otherwise be smaller than this. */
#define GROUP_GOOD_BYTES (16 * MIB)
#define GROUP_GOOD_BYTES_PER_COLUMN (16 * KIB)
#define GROUP_LEAST_BYTES (256 * KIB)

static enum page_codec codec_of_inputs(struct input *const *inputs)
{
    const struct input *input = inputs[inputs[0]->format.kind != FORMAT_TYPED && inputs[1]];
    if (input->format.kind != FORMAT_TYPED || input->page_codec == PAGE_LZO)
        return PAGE_SNAPPY;
    return input->page_codec == PAGE_LZ4_HADOOP ? PAGE_LZ4_RAW : input->page_codec;
}

static faro_status choose_codec(const struct sink_options *options, struct write_plan *plan)
{
    static const enum page_codec choices[] = {PAGE_SNAPPY,      PAGE_ZSTD,   PAGE_GZIP,
                                              PAGE_LZ4_RAW,     PAGE_BROTLI, PAGE_UNCOMPRESSED,
                                              PAGE_UNCOMPRESSED};
    plan->codec = options->parquet_codec ? choices[options->parquet_codec - 1]
                                         : codec_of_inputs(options->inputs);
    unsigned most = page_codec_level_max(plan->codec);
    if (options->level && !most)
        return fail(FARO_E_ARGUMENT,
                    "the Parquet codec '%s' has no levels; drop {level}, or add {parquet-codec "
                    "zstd}",
                    page_codec_name(plan->codec));
    if (options->level > most)
        return fail(FARO_E_ARGUMENT, "the levels of %s in Parquet are 1 to %u; lower {level}",
                    page_codec_name(plan->codec), most);
    plan->level = (int)options->level;
    return FARO_OK;
}

/* Sets the size of groups, and returns the memory that one of them then needs. */
static size_t set_group_bytes(struct parquet_settings *settings, size_t bytes)
{
    settings->group_bytes = bytes;
    settings->plan.page_bytes = CLAMP(bytes / 8, 64 * KIB, MIB);
    return 2 * bytes + group_encoder_memory_bytes(&settings->plan); /* as rows, and encoded */
}

/* Sets the largest size, up to `most_bytes`, for which `count` groups fit, or else the least. */
static size_t fit_groups(struct parquet_settings *settings, size_t most_bytes, size_t count,
                         size_t memory_bytes)
{
    for (size_t bytes = most_bytes;; bytes -= bytes / 16) {
        size_t each = set_group_bytes(settings, bytes);
        if (count * each <= memory_bytes || bytes <= GROUP_LEAST_BYTES)
            return each;
    }
}

/* `open_files` is how many files receive rows at the same time. */
static faro_status divide_memory(struct job *job, size_t asked_bytes, unsigned open_files,
                                 struct parquet_settings *settings)
{
    size_t memory_bytes = job->work_bytes / 2;
    size_t most = memory_bytes / set_group_bytes(settings, GROUP_LEAST_BYTES);
    open_files = settings->open_file_count =
        CLAMP(open_files, 1, CLAMP(most, 2, OPEN_FILES_MAX + 1) - 1);
    fit_groups(settings, asked_bytes, open_files + 1, memory_bytes);
    if (asked_bytes > settings->group_bytes)
        return fail(FARO_E_LIMIT,
                    "row groups of %s do not fit in the memory; raise {memory}, or use "
                    "{row-group-size %zuK}",
                    size_text(asked_bytes).text, settings->group_bytes / KIB);

    size_t good_bytes =
        MAX(settings->plan.column_count * GROUP_GOOD_BYTES_PER_COLUMN, GROUP_GOOD_BYTES);
    size_t each = set_group_bytes(settings, asked_bytes ?: good_bytes);
    size_t count = CLAMP(memory_bytes / each, open_files + 1, open_files + job->workers);
    if (!asked_bytes)
        each = fit_groups(settings, GROUP_BYTES_DEFAULT, count, memory_bytes);
    settings->encoder_count = count - open_files;
    settings->group_rows = asked_bytes ? SIZE_MAX : GROUP_ROWS_DEFAULT;
    job_set_aside(job, MIN(count * each, memory_bytes));
    return FARO_OK;
}

/* The node of `to` with the same path and type, or ROW_ROOT. A job may have dropped columns. */
static uint32_t same_node(const struct row_schema *from, uint32_t node, const struct row_schema *to)
{
    uint32_t chain[ROW_DEPTH_MAX], found = ROW_ROOT;
    size_t depth = 0;
    if (from == to)
        return node;
    for (; node != ROW_ROOT; node = from->nodes[node].parent)
        chain[depth++] = node;
    while (depth--) {
        uint32_t parent = found, matches = 0;
        const char *name = from->nodes[chain[depth]].name;
        FOR_EACH_CHILD (child, from, from->nodes[chain[depth]].parent)
            matches += strcmp(from->nodes[child].name, name) == 0;
        FOR_EACH_CHILD (child, to, parent)
            found = strcmp(to->nodes[child].name, name) == 0 ? child : found;
        if (found == parent || matches > 1)
            return ROW_ROOT;
    }
    return found;
}

/* Lists the key's columns for as long as its order is the one that Parquet gives them. */
static void find_sorting(const struct key_spec *key, struct write_plan *plan)
{
    const struct columns *columns = key_spec_columns(key);
    for (size_t i = 0; columns->format.kind == FORMAT_TYPED && i < columns->count; i++) {
        const struct row_node *node =
            &plan->schema
                 ->nodes[same_node(columns->format.schema, columns->at[i].index, plan->schema)];
        unsigned flags = key_spec_flags(key, i);
        unsigned harmless = KEY_REVERSE | (scalar_is_number(node->type) ? KEY_NUMERIC : 0);
        if (node->kind != NODE_LEAF || node->max_repetition || flags & ~harmless)
            return;
        uint32_t column = 0;
        while (column < plan->column_count && plan->columns[column].leaf != node->first_leaf)
            column++;
        if (column == plan->column_count) /* a Hive column, constant in each file */
            continue;
        if (plan->columns[column].order == ORDER_UNDEFINED)
            return;
        plan->sorting[plan->sorting_count++] = (struct sorting_column){column, flags & KEY_REVERSE};
        /*
         * Our keys put a null struct before a null field. To Parquet both are one null, within
         * which the later columns would not be in order.
         */
        if (node->max_definition > 1)
            return;
    }
}

faro_status parquet_settings_choose(struct job *job, const struct sink_options *options,
                                    struct parquet_settings *settings)
{
    struct write_plan *plan = &settings->plan;
    plan->schema = options->schema.format.schema;
    TRY(choose_codec(options, plan));
    TRY(write_plan_open(plan, job->budget, options->folder_names, options->folder_count));
    if (options->order && !key_spec_has_rules(options->order))
        find_sorting(options->order, plan);
    if (options->row_group_bytes > ROW_GROUP_BYTES_MAX)
        return fail(FARO_E_ARGUMENT, "{row-group-size} is 1G at most");
    size_t asked_bytes = options->row_group_bytes;
    /*
     * With a spare buffer, a split's next shard displaces a finished shard, and does not end
     * another split's row group early.
     */
    unsigned open_files =
        options->keys_name_splits
            ? options->split_count + (options->shards || sink_limits_shards(options))
            : 1;
    return divide_memory(job, asked_bytes ? MAX(asked_bytes, KIB) : 0, open_files, settings);
}
