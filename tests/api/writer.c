#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "api/model.h"

SANDBOX_SUITE(api_writer);

static uint32_t by_length(void *context, faro_bytes key, uint32_t partitions)
{
    (void)context;
    return key.size % partitions;
}

static void expect(struct list *list, const faro_writer_options *options)
{
    for (size_t i = 0; i < list->count && !options->numbered; i++) {
        faro_bytes key = list->records[i].key;
        list->records[i].partition = options->partition
                                         ? options->partition(NULL, key, options->partitions)
                                         : XXH3_64bits(key.data, key.size) % options->partitions;
    }
    bool sorted = options->sorted || options->combine;
    list_sort(list, options->compare ? options->compare : sorted ? ascending : NULL);
    if (options->combine)
        list_concatenate(list);
}

static void check_map(faro_engine *engine, const faro_writer_options *options, struct recipe recipe,
                      uint64_t seed)
{
    struct list expected = {0};
    recipe.partitions = options->partitions;
    list_generate(&expected, recipe, &seed);
    publish_map(engine, "set", options, fill_writer(engine, options, &expected));
    expect(&expected, options);

    faro_dataset *dataset;
    faro_description about = {.size = sizeof about};
    assert_ok(faro_dataset_open(engine, "set", &dataset));
    assert_ok(faro_dataset_describe(dataset, &about));
    faro_dataset_close(dataset);
    cr_assert(about.records == expected.count && about.maps == 1);
    cr_assert(about.partitions == options->partitions && about.framing == options->framing);

    struct list found = list_dataset(engine, "set", SIZED(faro_reader_options, .unmerged = 1));
    assert_lists_equal(&found, &expected, options->framing == FARO_FRAMING_KEY_VALUE);
}

#define WRITER(...) SIZED(faro_writer_options, __VA_ARGS__)

Test(api_writer, matches_the_model_in_every_setting)
{
    const faro_writer_options *const shapes[] = {
        WRITER(.partitions = 7),
        WRITER(.partitions = 70000, .numbered = 1, .framing = FARO_FRAMING_LENGTH_PREFIXED),
        WRITER(.partitions = 5, .partition = by_length, .framing = FARO_FRAMING_DELIMITED,
               .delimiter = '\n', .codec = FARO_CODEC_LZ4),
        WRITER(.partitions = 300, .sorted = 1, .framing = FARO_FRAMING_FIXED, .value_bytes = 40),
        WRITER(.partitions = 3, .numbered = 1, .compare = descending, .codec = FARO_CODEC_ZSTD),
        WRITER(.partitions = 2, .numbered = 1, .combine = concatenate),
        WRITER(.partitions = 1, .combine = concatenate, .framing = FARO_FRAMING_DELIMITED),
    };
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        faro_engine *engine = open_engine(&all[i]);
        for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
            size_t fixed = shapes[shape]->value_bytes;
            check_map(engine, shapes[shape],
                      (struct recipe){shape ? 8000 : 25000, 2000, fixed, fixed ? fixed : 60, 0}, i);
        }
        cr_assert_eq(usage_of(engine).spill_bytes > 0, all[i].spills, "%s", all[i].flags);
        check_map(engine, shapes[0], (struct recipe){0, 1, 0, 0, 0}, i);
        check_map(engine, shapes[0], (struct recipe){5, 5, 0, MIB, 0}, i);
        close_engine(engine);
    }
}

static uint32_t checksum_of(faro_checksum kind, const char *data, size_t size)
{
    if (kind == FARO_CHECKSUM_ADLER32)
        return adler32(1, (const uint8_t *)data, size);
    if (kind == FARO_CHECKSUM_CRC32)
        return crc32(0, (const uint8_t *)data, size);
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ (uint8_t)data[bit / 8] >> bit % 8) & 1 ? 0x82f63b78 : 0);
    return ~crc;
}

/* Writes after a few bytes that are there already, and returns the whole file. */
static char *commit_to_file(faro_writer *writer, faro_checksum kind, uint64_t *lengths,
                            uint64_t *sums, size_t *size)
{
    write_text("map.data", "old");
    int fd = open("map.data", O_WRONLY);
    assert_ok(faro_writer_commit_fd(writer, fd, kind, lengths, sums));
    faro_writer_close(writer);
    cr_assert_eq(close(fd), 0);
    return read_file("map.data", size);
}

static void check_file(faro_engine *engine, faro_checksum kind, faro_codec codec)
{
    uint64_t lengths[40], sums[40];
    struct list list = {0};
    const faro_writer_options *options =
        WRITER(.partitions = 40, .numbered = 1, .framing = FARO_FRAMING_RAW, .codec = codec);
    list_generate(&list, (struct recipe){9000, 1, 0, 90, 37}, &(uint64_t){kind});
    size_t size, at = 3;
    char *file = commit_to_file(fill_writer(engine, options, &list), kind, lengths, sums, &size);
    cr_assert_arr_eq(file, "old", 3);
    list_sort(&list, NULL);
    const faro_record *record = list.records, *end = record + list.count;
    for (uint32_t i = 0; i < 40; at += lengths[i++]) {
        cr_assert(at + lengths[i] <= size && (lengths[i] == 0) == (i >= 37));
        cr_assert_eq(sums[i], checksum_of(kind, file + at, lengths[i]));
        if (codec != FARO_CODEC_NONE)
            continue;
        size_t within = 0;
        while (record < end && record->partition == i &&
               memcmp(file + at + within, record->value.data, record->value.size) == 0)
            within += record++->value.size;
        cr_assert_eq(within, lengths[i]);
    }
    cr_assert(at == size && (codec != FARO_CODEC_NONE || record == end));
    free(file);
    list_free(&list);
}

Test(api_writer, gives_lengths_and_checksums_of_a_file_in_every_setting)
{
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        faro_engine *engine = open_engine(&all[i]);
        for (int kind = FARO_CHECKSUM_ADLER32; kind <= FARO_CHECKSUM_CRC32C; kind++)
            check_file(engine, kind, FARO_CODEC_NONE + (i + kind) % 3);
        close_engine(engine);
    }
}

Test(api_writer, has_crc32c_without_vector_instructions)
{
    setenv("FARO_PORTABLE", "1", 1);
    faro_engine *engine = open_engine_of(0);
    check_file(engine, FARO_CHECKSUM_CRC32C, FARO_CODEC_NONE);
    close_engine(engine);
}

Test(api_writer, gives_the_checksums_that_spark_does)
{
    const uint64_t spark[][2] = {{1, 0x062c0215}, {0, 0x3610a686}, {0, 0x9a71bb4c}};
    faro_record hello = {.value = {"hello", 5}, .partition = 1};
    faro_engine *engine = open_engine_of(0);
    for (size_t i = 0; i < COUNT_OF(spark); i++) {
        uint64_t lengths[2] = {9, 9}, sums[2];
        faro_writer *writer =
            fill_writer(engine, WRITER(.partitions = 2, .numbered = 1, .framing = FARO_FRAMING_RAW),
                        &(struct list){&hello, 1, 1});
        free(commit_to_file(writer, FARO_CHECKSUM_ADLER32 + i, lengths, sums, NULL));
        cr_assert(lengths[0] == 0 && lengths[1] == 5);
        cr_assert_arr_eq(sums, spark[i], sizeof sums);
    }
    close_engine(engine);
}

Test(api_writer, a_failed_commit_leaves_nothing)
{
    struct list list = {0};
    list_generate(&list, (struct recipe){20000, 1, 50, 50, 0}, &(uint64_t){1});
    faro_engine *engine = open_engine_of(64 * MIB);
    faro_builder *builder = open_builder(engine, "set", NULL);
    faro_writer *first = fill_writer(engine, NULL, &list);
    faro_writer *second = fill_writer(engine, NULL, &list);
    write_text("map.data", "old");
    int fd = open("map.data", O_WRONLY);

    struct rlimit before;
    uint64_t length;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){512 * KIB, before.rlim_max});
    assert_fails(faro_writer_commit_fd(first, fd, FARO_CHECKSUM_NONE, &length, NULL), FARO_E_IO,
                 "too large");
    assert_fails(faro_writer_commit(second, builder, 0), FARO_E_IO, "too large");
    setrlimit(RLIMIT_FSIZE, &before);
    assert_prints("old", "cat map.data");
    close(fd);
    faro_writer_close(first);
    faro_writer_close(second);

    faro_writer *retry = fill_writer(engine, NULL, &list);
    assert_ok(faro_writer_commit(retry, builder, 0));
    faro_writer_close(retry);
    assert_ok(faro_builder_publish(builder, 1));
    faro_builder_close(builder);
    assert_prints("1\n", "find set -name '*.data' | wc -l");
    struct list found = list_dataset(engine, "set", NULL);
    assert_lists_equal(&found, &list, true);
    close_engine(engine);
}

Test(api_writer, an_abort_leaves_nothing)
{
    struct list list = {0};
    list_generate(&list, (struct recipe){20000, 9000, 0, 90, 0}, &(uint64_t){1});
    size_t descriptors = open_descriptors();
    faro_engine *engine = open_engine_of(256 * KIB);
    faro_builder *builder = open_builder(engine, "set", NULL);
    faro_writer *writers[3];
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        writers[i] = fill_writer(engine, NULL, &list);
    assert_ok(faro_writer_commit(writers[0], builder, 0));
    faro_writer_cancel(writers[1]);
    assert_fails(faro_writer_commit(writers[1], builder, 1), FARO_E_CANCELLED, "cancelled");
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        faro_writer_close(writers[i]);
    faro_builder_close(builder);
    close_engine(engine);
    cr_assert_eq(open_descriptors(), descriptors);
    assert_prints("./tmp\n", "find . -path './set*' -o -path './tmp*' | grep -v /shell");
    list_free(&list);
}

Test(api_writer, spills_when_the_host_refuses_more)
{
    const faro_writer_options *const shapes[] = {
        WRITER(.partitions = 200, .codec = FARO_CODEC_ZSTD),
        WRITER(.partitions = 3, .combine = concatenate),
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct host host = {.limit_bytes = 7 * MIB};
        faro_engine *engine = open_hosted_engine(&host);
        check_map(engine, shapes[i], (struct recipe){60000, 20000, 50, 150, 0}, i);
        cr_assert(host.refusals > 0 && host.granted_bytes == 0 && usage_of(engine).spill_bytes);
        close_engine(engine);
    }
}

Test(api_writer, fails_cleanly_when_the_host_grants_too_little)
{
    struct host host = {.limit_bytes = 64 * KIB};
    faro_engine *engine = open_hosted_engine(&host);
    faro_writer *writer = fill_writer(engine, NULL, &(struct list){0});
    assert_fails(faro_writer_put(writer, &(faro_record){0}, 1), FARO_E_MEMORY, "");
    faro_writer_close(writer);
    cr_assert_eq(host.granted_bytes, 0);
    close_engine(engine);
}

Test(api_writer, gives_memory_back_when_the_host_asks)
{
    struct list list = {0};
    list_generate(&list, (struct recipe){20000, 9000, 50, 150, 0}, &(uint64_t){1});
    struct host host = {.limit_bytes = GIB};
    faro_engine *engine = open_hosted_engine(&host);
    faro_writer *writer = fill_writer(engine, NULL, &(struct list){list.records, 19900, 0});
    cr_assert(host.granted_bytes > 2 * MIB && usage_of(engine).spill_bytes == 0);
    cr_assert_gt(faro_writer_spill(writer), 2 * MIB);
    cr_assert(host.granted_bytes < 64 * KIB && usage_of(engine).spill_bytes > 2 * MIB);
    cr_assert_eq(faro_writer_spill(writer), 0);

    /* As Spark does: from within a request of the same writer's. */
    host.victim = writer;
    assert_ok(faro_writer_put(writer, list.records + 19900, 100));
    cr_assert_lt(host.granted_bytes, 64 * KIB);
    host.victim = NULL;
    publish_map(engine, "set", NULL, writer);
    struct list found = list_dataset(engine, "set", NULL);
    assert_lists_equal(&found, &list, true);
    close_engine(engine);
}

static void assert_put_fails(faro_engine *engine, const faro_writer_options *options,
                             faro_record record, faro_status status, const char *words)
{
    uint64_t length;
    faro_writer *writer = fill_writer(engine, options, &(struct list){0});
    assert_fails(faro_writer_put(writer, &record, 1), status, words);
    assert_fails(faro_writer_commit_fd(writer, -1, 0, &length, NULL), status, words);
    faro_writer_close(writer);
}

Test(api_writer, refuses_records_that_could_not_be_read_back)
{
    faro_engine *engine = open_engine_of(64 * MIB);
    assert_put_fails(engine, WRITER(.partitions = 4, .numbered = 1), (faro_record){.partition = 4},
                     FARO_E_ARGUMENT, "no partition 4");
    assert_put_fails(engine, WRITER(.framing = FARO_FRAMING_DELIMITED, .delimiter = '\n'),
                     (faro_record){.value = {"a\nb", 3}}, FARO_E_INPUT, "delimiter");
    assert_put_fails(engine, WRITER(.framing = FARO_FRAMING_FIXED, .value_bytes = 2),
                     (faro_record){.value = {"abc", 3}}, FARO_E_INPUT, "3 bytes");
    assert_put_fails(engine, NULL, (faro_record){{"a", 1}, {"b", SIZE_MAX}, 0}, FARO_E_LIMIT,
                     "limit");
    close_engine(engine);
}

Test(api_writer, refuses_bad_options_and_descriptors)
{
    faro_engine *engine = open_engine_of(0);
    faro_writer *writer;
    assert_fails(faro_writer_open(engine, WRITER(.partitions = (1 << 24) + 1), &writer),
                 FARO_E_LIMIT, "16777216");
    assert_fails(faro_writer_open(engine, WRITER(.framing = FARO_FRAMING_FIXED), &writer),
                 FARO_E_ARGUMENT, "value_bytes");
    assert_fails(faro_writer_open(engine, WRITER(.delimiter = '\n'), &writer), FARO_E_ARGUMENT,
                 "FARO_FRAMING_DELIMITED");
    cr_assert_null(writer);

    uint64_t length;
    int fd = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    writer = fill_writer(engine, NULL, &(struct list){0});
    assert_fails(faro_writer_commit_fd(writer, fd, FARO_CHECKSUM_NONE, &length, NULL),
                 FARO_E_ARGUMENT, "O_APPEND");
    faro_writer_close(writer);
    close(fd);
    close_engine(engine);
}
