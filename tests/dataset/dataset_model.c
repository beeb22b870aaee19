#include "dataset_model.h"

#include <stdio.h>
#include <stdlib.h>

#include "dataset/map_output.h"

struct job *model_job;

struct line {
    uint32_t partition, key, map, number, padding;
};

void model_use(const struct engine_options *options)
{
    if (model_job)
        test_job_close(model_job);
    model_job = test_job_open(options);
}

void model_enter(void)
{
    sandbox_enter();
    model_use(&(struct engine_options){.memory_bytes = 64 * MIB, .io = FARO_IO_SYNC});
}

void model_leave(void)
{
    test_job_close(model_job);
    sandbox_leave();
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->map != b->map ? (int)a->map - (int)b->map : (int)a->number - (int)b->number;
}

/* In reading order. Every fifth map is empty, and one partition has a quarter of the lines. */
static struct line *lines_of(const struct model *model, faro_range range, size_t *count)
{
    struct line *lines =
        calloc((range.map_end - range.map_begin) * model->records + 1, sizeof *lines);
    cr_assert(lines);
    *count = 0;
    for (uint32_t map = range.map_begin; map < range.map_end; map++) {
        uint64_t seed = model->seed * 100003 + map;
        for (uint32_t i = 0; i < model->records && map % 5 != 3; i++) {
            uint32_t partition =
                i % 4 ? random_below(&seed, model->partitions) : model->partitions / 2;
            struct line line = {partition, model->sorted ? random_below(&seed, 500) : 0, map, i,
                                random_below(&seed, model->padding + 1)};
            if (partition >= range.partition_begin && partition < range.partition_end)
                lines[(*count)++] = line;
        }
    }
    qsort(lines, *count, sizeof *lines, compare_lines);
    return lines;
}

static char *text_of(const struct line *lines, size_t count, uint32_t *offsets)
{
    size_t size = 1 + SLACK_BYTES;
    for (size_t i = 0; i < count; i++)
        size += 48 + lines[i].padding;
    char *text = calloc(size, 1), *at = text;
    cr_assert(text);
    for (const struct line *line = lines; line < lines + count; line++) {
        at += sprintf(at, "%u\t%u\t%u\t%u\t", line->key, line->partition, line->map, line->number);
        at = (char *)memset(at, 'a' + (int)(line->number % 26), line->padding) + line->padding;
        *at++ = '\n';
        if (offsets)
            offsets[line - lines + 1] = at - text;
    }
    return text;
}

char *model_expect(const struct model *model, faro_range range)
{
    size_t count;
    struct line *lines = lines_of(model, range, &count);
    char *text = text_of(lines, count, NULL);
    free(lines);
    return text;
}

/* The first half goes as a selection, and the rest as pieces that cut lines in two. */
static void write_map(const struct model *model, uint32_t map, struct map_output *output)
{
    size_t count;
    struct line *lines = lines_of(model, (faro_range){0, model->partitions, map, map + 1}, &count);
    uint32_t *offsets = calloc(count + 1, sizeof *offsets);
    uint64_t *entries = calloc(count + 1, sizeof *entries);
    cr_assert(offsets && entries);
    char *text = text_of(lines, count, offsets);
    struct records records = {(uint8_t *)text, offsets, .count = count};
    for (size_t i = 0; i < count; i++)
        entries[i] = entry_make(lines[i].partition, 0, i);

    faro_status status =
        map_output_append(output, &(struct selection){&records, entries, count / 2});
    for (size_t i = count / 2 * 2; i < 2 * count && status == FARO_OK; i++) {
        struct bytes line = records_value(&records, i / 2);
        status = map_output_write(output, lines[i / 2].partition,
                                  i % 2 ? (struct bytes){line.data + 3, line.size - 3}
                                        : (struct bytes){line.data, 3});
    }
    assert_ok(status);
    assert_ok(map_output_end(output, (struct position){map / 2, map % 2}, count));
    free(lines);
    free(offsets);
    free(entries);
    free(text);
}

void model_fill(const struct model *model, struct dataset_builder *builder, struct schema *schema)
{
    struct worker worker;
    struct map_output *output;
    struct map_output_options options = {model->partitions, model->codec,
                                         .memory_bytes = model->seed % 2 ? 0 : 2 * MIB,
                                         .direct = model_job->engine->direct == FARO_DIRECT_ON};
    assert_ok(worker_open(model_job, &worker));
    assert_ok(map_output_open(&worker, &options, &output));
    for (uint32_t map = model->maps; map-- > 0;) {
        assert_ok(map_output_begin(output, builder, 0));
        write_map(model, map, output);
    }
    map_output_close(output);
    worker_close(&worker);

    *schema = (struct schema){.format = format_of_kind(FORMAT_LINES),
                              .codec = model->codec,
                              .partitioning.count = model->partitions};
    if (!model->sorted)
        return;
    static char description[64];
    struct key_spec *spec;
    assert_ok(key_spec_open(&schema->format, &(struct key_options){.by = "1:n"}, &spec));
    schema->sorting = SORTING_BY_KEY;
    schema->sort_key.data = (uint8_t *)description;
    schema->sort_key.size = sprintf(description, "%s", key_spec_description(spec));
    schema->sort_by = (struct bytes){(const uint8_t *)"1:n", 3};
    key_spec_close(spec);
}

void model_write(const struct model *model, const struct dataset_target *target)
{
    struct dataset_builder *builder;
    struct schema schema;
    assert_ok(dataset_builder_open(model_job->engine, target, &builder));
    model_fill(model, builder, &schema);
    assert_ok(dataset_builder_commit(builder, &schema));
    dataset_builder_close(builder);
}

void model_write_to(const struct model *model, const char *dir)
{
    model_write(model, &(struct dataset_target){&dir, 1, .force = true});
}

faro_status read_dataset(const char *dir, bool skip_checks, char **text)
{
    struct dataset *dataset = NULL;
    struct reader *reader = NULL;
    size_t size;
    FILE *out = open_memstream(text, &size);
    faro_status status = dataset_open(model_job->engine, dir, &dataset);
    if (status == FARO_OK)
        status = reader_open(
            model_job, dataset,
            &(struct reader_options){dataset_whole(dataset), skip_checks, .memory_bytes = 0},
            &reader);
    char bytes[5001];
    for (size_t done = sizeof bytes; status == FARO_OK && done == sizeof bytes;) {
        status = reader_read(reader, bytes, sizeof bytes, &done);
        fwrite(bytes, 1, done, out);
    }
    fclose(out);
    reader_close(reader);
    dataset_close(dataset);
    return status;
}

void assert_holds(const char *dir, const struct model *model)
{
    char *text, *expected = model_expect(model, (faro_range){0, model->partitions, 0, model->maps});
    assert_ok(read_dataset(dir, false, &text));
    cr_assert(strcmp(text, expected) == 0, "%s does not hold the model of seed %lu", dir,
              model->seed);
    free(text);
    free(expected);
}
