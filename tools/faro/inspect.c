/* faro inspect: describes a dataset or Parquet files, for people or as JSON. */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "dataset_operand.h"
#include "format/header.h"
#include "inspect_parquet.h"
#include "jobs/inspect.h"

#define LARGEST_SHOWN 5u
#define BAR_WIDTH 40

struct inspect_settings {
    bool json, verify, no_keys;
};

static const struct option_spec options[] = {
    {"json", 0, NULL, "print JSON, with the size of every partition", option_flag,
     offsetof(struct inspect_settings, json)},
    {"verify", 0, NULL, "first read everything, and check its checksums and record counts",
     option_flag, offsetof(struct inspect_settings, verify)},
    {"no-keys", 0, NULL,
     "skip the search for the heaviest keys, which reads the largest partitions", option_flag,
     offsetof(struct inspect_settings, no_keys)},
    {0},
};

struct inspection {
    const struct dataset *dataset;
    bool verified;
    struct size_survey sizes;
    struct key_survey keys;
    const struct input *parquet; /* its files, if they are Parquet */
};

static uint64_t mean_bytes(const struct inspection *inspection)
{
    return inspection->sizes.bytes / MAX(inspection->dataset->partitions, 1);
}

/* The largest partition over the mean: how long its reducer runs beyond a fair share. */
static double skew(const struct inspection *inspection)
{
    const struct size_survey *sizes = &inspection->sizes;
    if (!sizes->bytes)
        return 1;
    return (double)sizes->largest[0].bytes * inspection->dataset->partitions / (double)sizes->bytes;
}

/* The least size in a row of the histogram. */
static uint64_t row_bytes(unsigned row)
{
    return row ? (uint64_t)1 << (row - 1) : 0;
}

static struct bytes key_value(const struct key_survey *survey, unsigned key, unsigned column)
{
    struct records values = record_buffer_records(&survey->values);
    return records_value(&values, survey->keys[key].first_value + column);
}

static struct short_text framing_name(const struct schema *schema)
{
    if (schema_stores_rows(schema))
        return (struct short_text){STORED_ROWS_FORMAT};
    return schema->raw ? (struct short_text){"raw"} : format_name(&schema->format);
}

/* A dataset keeps its key as numbers, like "3,1:nr". The header, if any, has their names. */
static void print_columns(const struct schema *schema, struct bytes by)
{
    fputs(quoted_text(by).text, stdout);
    struct header_names header;
    if (header_names_read(&schema->format, schema->names, &header) != FARO_OK)
        return;
    bool named = false;
    size_t number = 0;
    for (size_t at = 0; at <= by.size; at++) {
        uint8_t byte = at < by.size ? by.data[at] : ',';
        if (byte >= '0' && byte <= '9')
            number = number * 10 + (byte - '0');
        if (byte != ',')
            continue;
        if (number >= 1 && number <= header.count) {
            printf("%s%s", named ? ", " : " (", quoted_text(header.names[number - 1]).text);
            named = true;
        }
        number = 0;
    }
    if (named)
        putchar(')');
    header_names_free(&header);
}

static void print_summary(const struct inspection *inspection)
{
    const struct dataset *dataset = inspection->dataset;
    const struct schema *schema = &dataset->manifest.schema;
    printf("records      %" PRIu64 " (%s%s)\n", dataset->manifest.records,
           framing_name(schema).text, schema->header.size ? ", with a header" : "");
    printf("size         %s in %u %s%s", size_text(dataset->manifest.bytes).text,
           dataset->manifest.member_count, schema->layout == LAYOUT_MAPS ? "map" : "file",
           dataset->manifest.member_count == 1 ? "" : "s");
    if (schema->codec != FARO_CODEC_NONE)
        printf(", compressed with %s", segment_codec_names[schema->codec]);
    printf("\npartitions   %u, %u empty\n", dataset->partitions, inspection->sizes.histogram[0]);
    printf("partitioner  %s", partitioner_names[schema->partitioning.partitioner]);
    if (!bytes_equal(schema->partitioning.hash, bytes_of_string(KEY_HASH_NAME)))
        printf(" %s", quoted_text(schema->partitioning.hash).text);
    if (schema->partitioning.by.size) {
        fputs(", by ", stdout);
        print_columns(schema, schema->partitioning.by);
    }
    if (schema->sorting != SORTING_NONE) {
        fputs("\nsorted by    ", stdout);
        if (schema->sort_by.size)
            print_columns(schema, schema->sort_by);
        else
            fputs("key", stdout);
    }
    printf("\nsizes        smallest %s, mean %s, largest %s\n",
           size_text(inspection->sizes.smallest_bytes).text, size_text(mean_bytes(inspection)).text,
           size_text(inspection->sizes.largest[0].bytes).text);
    printf("skew         %.2f (largest over mean)\n", skew(inspection));
    if (inspection->verified && inspection->parquet)
        puts("verified     every page decodes, and sizes, counts and checksums match");
    else if (inspection->verified)
        printf("verified     %s\n", schema->layout == LAYOUT_MAPS
                                        ? "every checksum and count matches"
                                        : "sizes and counts match; plain files have no checksums");
}

static void print_histogram(const struct size_survey *sizes)
{
    uint32_t most = 0;
    for (unsigned row = 0; row < COUNT_OF(sizes->histogram); row++)
        most = MAX(most, sizes->histogram[row]);
    if (most)
        puts("\nPartitions by size");
    for (unsigned row = 0; most && row < COUNT_OF(sizes->histogram); row++) {
        if (!sizes->histogram[row])
            continue;
        printf("  %-5s %10s %9u ", row ? "from" : "empty",
               row ? size_text(row_bytes(row)).text : "", sizes->histogram[row]);
        for (uint64_t i = 0; i * most < (uint64_t)sizes->histogram[row] * BAR_WIDTH; i++)
            putchar('#');
        putchar('\n');
    }
}

static void print_keys(const struct inspection *inspection)
{
    const struct key_survey *survey = &inspection->keys;
    if (survey->key_count && survey->partitions_searched == 1)
        printf("\nHeaviest keys in the largest partition%s\n",
               survey->estimated ? ", estimated from some of its maps" : "");
    else if (survey->key_count)
        printf("\nHeaviest keys in the %u largest partitions\n", survey->partitions_searched);
    for (unsigned i = 0; i < survey->key_count; i++) {
        const struct heavy_key *key = &survey->keys[i];
        printf("  %12" PRIu64 " records %5.1f%%  partition %-8u", key->records,
               100.0 * (double)key->records / (double)inspection->dataset->manifest.records,
               key->partition);
        for (unsigned column = 0; column < survey->column_count; column++)
            printf(" %s", quoted_text(key_value(survey, i, column)).text);
        putchar('\n');
    }
}

static void print_text(const struct inspection *inspection)
{
    const struct dataset *dataset = inspection->dataset;
    const struct size_survey *sizes = &inspection->sizes;
    print_summary(inspection);
    if (inspection->parquet)
        print_parquet_columns(inspection->parquet);
    print_histogram(sizes);
    if (sizes->largest_count)
        puts("\nLargest partitions");
    for (unsigned i = 0; i < MIN(sizes->largest_count, LARGEST_SHOWN); i++) {
        struct partition_size size = sizes->largest[i];
        printf("  %12s %5.1f%%  partition %u\n", size_text(size.bytes).text,
               100.0 * (double)size.bytes / (double)sizes->bytes, size.partition);
    }
    print_keys(inspection);
    puts("\nDirectories");
    for (unsigned dir = 0; dir < dataset->dir_count; dir++)
        printf("  %12s  %s\n", size_text(sizes->dir_bytes[dir]).text, dataset->dir_paths[dir]);
}

/* Like json_pack(), it takes over `item` and passes a failure on as NULL. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *json_of_keys(const struct key_survey *survey)
{
    json_t *keys = json_array();
    for (unsigned i = 0; i < survey->key_count; i++) {
        json_t *values = json_array();
        for (unsigned column = 0; column < survey->column_count; column++)
            values = append(values, json_of_bytes(key_value(survey, i, column)));
        keys =
            append(keys, json_pack("{so sI si sb}", "key", values, "records",
                                   (json_int_t)survey->keys[i].records, "partition",
                                   (int)survey->keys[i].partition, "estimated", survey->estimated));
    }
    return keys;
}

static json_t *json_of_inspection(const struct inspection *inspection)
{
    const struct dataset *dataset = inspection->dataset;
    const struct manifest *manifest = &dataset->manifest;
    const struct schema *schema = &manifest->schema;
    const struct size_survey *sizes = &inspection->sizes;
    json_t *histogram = json_array(), *dirs = json_array();
    for (unsigned row = 0; row < COUNT_OF(sizes->histogram); row++)
        if (sizes->histogram[row])
            histogram =
                append(histogram, json_pack("{sI si}", "from_bytes", (json_int_t)row_bytes(row),
                                            "partitions", (int)sizes->histogram[row]));
    for (unsigned dir = 0; dir < dataset->dir_count; dir++)
        dirs = append(dirs, json_pack("{so sI}", "path", json_of_path(dataset->dir_paths[dir]),
                                      "bytes", (json_int_t)sizes->dir_bytes[dir]));
    /* clang-format off */
    return json_pack("{ss ss ss ss sI sI si si si ss so sb so sf sb so so so}",
        "id", manifest->id,
        "layout", layout_names[schema->layout],
        "format", framing_name(schema).text,
        "codec", segment_codec_names[schema->codec],
        "records", (json_int_t)manifest->records,
        "bytes", (json_int_t)manifest->bytes,
        "maps", (int)dataset->maps,
        "partitions", (int)dataset->partitions,
        "empty_partitions", (int)sizes->histogram[0],
        "partitioner", partitioner_names[schema->partitioning.partitioner],
        "by", json_of_bytes(schema->partitioning.by),
        "sorted", schema->sorting != SORTING_NONE,
        "sort_by", json_of_bytes(schema->sort_by),
        "skew", skew(inspection),
        "verified", inspection->verified,
        "histogram", histogram,
        "heaviest_keys", json_of_keys(&inspection->keys),
        "directories", dirs);
    /* clang-format on */
}

static void print_json_size(void *context, struct partition_size size)
{
    (void)context;
    printf("%s%" PRIu64, size.partition ? ", " : "", size.bytes);
}

/* The sizes are printed as they are read: there may be 16 million. */
static faro_status print_json(const struct inspection *inspection)
{
    json_t *report = json_of_inspection(inspection);
    if (!report || (inspection->parquet &&
                    json_object_set_new(report, "columns",
                                        json_of_parquet_columns(inspection->parquet)) != 0)) {
        json_decref(report);
        return fail_memory();
    }
    putchar('{');
    int dumped = json_dumpf(report, stdout, JSON_EMBED | JSON_REAL_PRECISION(6));
    json_decref(report);
    if (dumped != 0 && !ferror(stdout))
        return fail_memory();
    fputs(", \"partition_bytes\": [", stdout);
    TRY(inspect_each_size(inspection->dataset, print_json_size, NULL));
    puts("]}");
    return FARO_OK;
}

static faro_status describe_dataset(struct job *job, const struct dataset *dataset,
                                    const struct input *parquet,
                                    const struct inspect_settings *settings)
{
    struct inspection inspection = {dataset, settings->verify, .parquet = parquet};
    stats_phase(&job->stats, "survey", 0);
    TRY(inspect_sizes(dataset, &inspection.sizes));
    faro_status status = settings->no_keys || parquet
                             ? FARO_OK
                             : inspect_keys(job, dataset, &inspection.sizes, &inspection.keys);
    stats_phase(&job->stats, NULL, 0);
    if (status == FARO_OK && settings->json)
        status = print_json(&inspection);
    else if (status == FARO_OK)
        print_text(&inspection);
    record_buffer_free(&inspection.keys.values);
    return status;
}

static faro_status describe_parquet(struct input *input, const struct inspect_settings *settings)
{
    if (settings->verify)
        TRY(inspect_parquet_verify(input));
    if (input->dataset)
        return describe_dataset(input->job, input->dataset, input, settings);
    stats_phase(&input->job->stats, NULL, 0);
    if (!settings->json) {
        print_parquet_summary(input, settings->verify);
        print_parquet_columns(input);
        return FARO_OK;
    }
    json_t *report = json_of_parquet(input, settings->verify);
    bool printed = report && (json_dumpf(report, stdout, 0) == 0 || ferror(stdout));
    json_decref(report);
    putchar('\n');
    return printed ? FARO_OK : fail_memory();
}

static faro_status inspect_parquet(struct job *job, struct text_list paths,
                                   const struct inspect_settings *settings)
{
    struct operand_list operands = {.items.job = job};
    struct input *input = NULL;
    faro_status status = FARO_OK;
    for (size_t i = 0; i < paths.count && !status; i++)
        status = operand_list_add(&operands, &(struct operand_origin){paths.items[i], .fd = -1});
    status =
        status ?: input_open(job, &operands, &(struct input_options){.format = "parquet"}, &input);
    status = status ?: describe_parquet(input, settings);
    input_close(input);
    operand_list_free(&operands);
    return status;
}

static faro_status inspect(struct job *job, const struct dataset *dataset, const void *context)
{
    const struct inspect_settings *settings = context;
    if (dataset->manifest.schema.format.kind == FORMAT_TYPED && dataset->manifest.member_count &&
        !dataset->manifest.stored_schema)
        return inspect_parquet(job, (struct text_list){(const char *[]){dataset->path}, 1},
                               settings);
    if (settings->verify)
        TRY(inspect_verify(job, dataset));
    return describe_dataset(job, dataset, NULL, settings);
}

static faro_status run(struct invocation *invocation)
{
    struct text_list paths = invocation->operands;
    return paths.count && path_is_parquet(invocation->job, *paths.items)
               ? inspect_parquet(invocation->job, paths, invocation->settings)
               : run_on_dataset(invocation, inspect);
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "describe or verify a dataset or Parquet files",
    .usage = "[OPTION]... DIR|FILE...",
    .description =
        "Describes a dataset: how its bytes are spread over partitions and disks, and\n"
        "which keys take the most space in its largest partitions. Sizes are as stored\n"
        "on disk. For Parquet files, or a directory of them, shows the rows, row groups,\n"
        "codec, writer and columns.\n",
    .examples = "  faro inspect out\n"
                "  faro inspect --verify out\n"
                "  faro inspect --json out | jq .skew\n"
                "  faro inspect events.parquet\n",
    .options = options,
    .settings_bytes = sizeof(struct inspect_settings),
    .run = run,
};
