/* Map outputs, written and read back in every way. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "dataset/map_output.h"
#include "dataset/read_plan.h"
#include "dataset_model.h"

MODEL_SUITE(dataset_reader);

enum way {
    BY_READ,
    BY_SEND,
    BY_RECORDS,
    BY_SEGMENTS,
    WAYS
};

static void copy_records(struct reader *reader, FILE *out)
{
    for (struct selection records = {.count = 1}; records.count;) {
        uint32_t partition;
        assert_ok(reader_next_records(reader, &records, &partition));
        for (size_t i = 0; i < records.count; i++) {
            struct bytes line = selection_value(&records, i);
            const char *field = memchr(line.data, '\t', line.size);
            if (!field || strtoul(field, NULL, 10) != partition)
                cr_assert_fail("a record is not of partition %u", partition);
            fwrite(line.data, 1, line.size, out);
        }
    }
}

static void copy_segments(struct reader *reader, FILE *out)
{
    for (struct segment segment = {.size = 1}; segment.size;) {
        assert_ok(reader_next_segment(reader, &segment));
        /* The reader's io_uring can interrupt a copy, or cut it short, as faro.h says. */
        loff_t offset = (loff_t)segment.offset, end = offset + (loff_t)segment.size;
        while (offset < end) {
            ssize_t done = copy_file_range(segment.fd, &offset, fileno(out), NULL, end - offset, 0);
            cr_assert(done > 0 || (done < 0 && errno == EINTR), "%zd: %s", done, strerror(errno));
        }
    }
}

static char *read_by(enum way way, const struct dataset *dataset,
                     const struct reader_options *options)
{
    struct reader *reader;
    uint64_t sent;
    char bytes[70001];
    FILE *out = fopen("read", "w");
    cr_assert(out);
    assert_ok(reader_open(model_job, dataset, options, &reader));
    for (size_t done = sizeof bytes; way == BY_READ && done == sizeof bytes;) {
        assert_ok(reader_read(reader, bytes, sizeof bytes, &done));
        fwrite(bytes, 1, done, out);
    }
    if (way == BY_SEND)
        assert_ok(reader_send(reader, fileno(out), "read", &sent));
    if (way == BY_RECORDS)
        copy_records(reader, out);
    if (way == BY_SEGMENTS)
        copy_segments(reader, out);
    reader_close(reader);
    fclose(out);
    return read_file("read", NULL);
}

static void check_ranges(const struct model *model, uint64_t seed)
{
    struct dataset *dataset;
    assert_ok(dataset_open(model_job->engine, "out", &dataset));
    bool stored_as_read = model->codec == FARO_CODEC_NONE && !model->sorted;
    for (enum way way = 0; way < (stored_as_read ? WAYS : BY_SEGMENTS); way++) {
        struct reader_options options = {
            .range = {random_below(&seed, model->partitions), model->partitions,
                      random_below(&seed, model->maps), model->maps},
            .skip_checks = !random_below(&seed, 4),
            .memory_bytes = random_below(&seed, 2) * 16 * MIB,
            .descriptors = random_below(&seed, 7),
        };
        faro_range *range = &options.range;
        range->partition_end -= random_below(&seed, range->partition_end - range->partition_begin);
        range->map_end -= random_below(&seed, range->map_end - range->map_begin);
        if (random_below(&seed, 2))
            *range = dataset_whole(dataset);
        char *text = read_by(way, dataset, &options), *expected = model_expect(model, *range);
        cr_assert(strcmp(text, expected) == 0, "seed %lu, way %d", model->seed, way);
        free(text);
        free(expected);
    }
    dataset_close(dataset);
}

Test(dataset_reader, gives_back_what_was_written)
{
    static const uint32_t partitions[] = {1, 2, 17, 200, 2047, 2048, 70000};
    size_t count;
    const struct setting *all = settings(&count);
    for (uint64_t round = 0; round < 28; round++) {
        uint64_t seed = round;
        struct model model = {round,
                              1 + random_below(&seed, 9),
                              partitions[round % 7],
                              random_below(&seed, 3000),
                              random_below(&seed, 150),
                              FARO_CODEC_NONE + round % 3,
                              round % 4 == 3};
        if (round % 10 == 9 || round % 10 == 1) {
            model.records = 9;
            model.padding = 400000;
        }
        if (model.sorted)
            model.partitions = MIN(model.partitions, 17);
        model_use(&all[round % count].options);
        model_write_to(&model, "out");
        check_ranges(&model, seed);
    }
}

Test(dataset_reader, returns_all_its_memory)
{
    size_t before = model_job->budget->used_bytes;
    struct model model = {1, 6, 3, 2000, 50, FARO_CODEC_ZSTD, .sorted = true};
    model_write_to(&model, "out");
    assert_holds("out", &model);
    cr_assert_eq(model_job->budget->used_bytes, before);
}

Test(dataset_reader, takes_many_maps_under_a_low_descriptor_limit)
{
    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 32;
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    model_use(&(struct engine_options){.memory_bytes = 64 * MIB});
    struct model model = {1, 1500, 3, 6, 10, .sorted = true};
    model_write_to(&model, "out");
    assert_holds("out", &model);
}

Test(dataset_reader, has_the_most_partitions_within_the_least_budget)
{
    struct model model = {2, 1, PARTITIONS_MAX, 1000, .padding = 10};
    model_write_to(&model, "out");
    assert_holds("out", &model);
    if (!sanitized())
        cr_assert_lt(machine_peak_rss_bytes(), 64 * MIB);
}

static void write_greeting(struct map_output *output)
{
    assert_ok(map_output_write(output, 1, (struct bytes){(const uint8_t *)"hello", 5}));
    assert_ok(map_output_write(output, 3, (struct bytes){(const uint8_t *)"you", 3}));
    assert_ok(map_output_end(output, (struct position){0}, 2));
}

Test(dataset_reader, files_are_as_spark_has_them)
{
    struct worker worker;
    struct map_output *output;
    struct dataset_builder *builder;
    struct dataset_target target = {(const char *[]){"out"}, .dir_count = 1};
    assert_ok(worker_open(model_job, &worker));
    assert_ok(map_output_open(&worker, &(struct map_output_options){.partitions = 5}, &output));
    assert_ok(dataset_builder_open(model_job->engine, &target, &builder));
    assert_ok(map_output_begin(output, builder, 0));
    write_greeting(output);
    assert_ok(
        dataset_builder_commit(builder, &(struct schema){.raw = true, .partitioning.count = 5}));
    assert_prints("helloyou", "cat out/map-1-00000.data");
    assert_prints("0 0 5 5 8 8\n", "od -An -v -td8 --endian=big out/map-1-00000.index | xargs");

    uint64_t lengths[5] = {9, 9, 9, 9, 9};
    write_text("own", "top:");
    int fd = open("own", O_WRONLY);
    map_output_begin_fd(output, fd, "own", 4, lengths);
    write_greeting(output);
    cr_assert_arr_eq(lengths, ((uint64_t[]){0, 5, 0, 3, 0}), sizeof lengths);
    assert_prints("top:helloyou", "cat own");
    close(fd);
    dataset_builder_close(builder);
    map_output_close(output);
    worker_close(&worker);
}

struct tasks {
    const struct model *model;
    struct plan_options options;
    FILE *text;
    uint64_t last_bytes;
    unsigned split_count;
};

static faro_status check_task(void *context, faro_range range, uint64_t bytes)
{
    struct tasks *tasks = context;
    char *text = model_expect(tasks->model, range);
    bool split = range.map_end - range.map_begin < tasks->model->maps;
    cr_assert(bytes && strlen(text) == bytes);
    cr_assert(!split || tasks->options.split);
    if (split || bytes > tasks->options.target_bytes)
        cr_assert_eq(range.partition_end - range.partition_begin, 1);
    if (!tasks->options.split && tasks->last_bytes)
        cr_assert_gt(tasks->last_bytes + bytes, tasks->options.target_bytes,
                     "they would fit in one");
    if (tasks->options.split)
        cr_assert_leq(bytes, tasks->options.target_bytes, "no segment is that large");
    tasks->last_bytes = bytes;
    tasks->split_count += split;
    fputs(text, tasks->text);
    free(text);
    return FARO_OK;
}

Test(dataset_reader, plans_cover_every_record_once)
{
    struct model model = {5, 12, 300, 80, .padding = 20};
    struct dataset *dataset;
    model_write_to(&model, "out");
    assert_ok(dataset_open(model_job->engine, "out", &dataset));
    char *expected = model_expect(&model, dataset_whole(dataset));
    for (int split = 0; split < 2; split++) {
        char *text;
        size_t size;
        struct tasks tasks = {&model, {1000, split}, .text = open_memstream(&text, &size)};
        assert_ok(plan_tasks(dataset, &tasks.options, check_task, &tasks));
        fclose(tasks.text);
        cr_assert(strcmp(text, expected) == 0);
        cr_assert_eq(tasks.split_count > 1, split);
        free(text);
    }
    free(expected);
    dataset_close(dataset);
}
