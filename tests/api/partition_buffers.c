/*
 * Writers of raw records with lz4 or snappy, which compress as they go. liblz4 itself decodes the
 * lz4; in tests/spark, Spark decodes both.
 */
#include <fcntl.h>
#include <lz4.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/model.h"
#include "codec/framing.h"
#include "codec/snappy.h"
#include "ops/partition/partition_buffers.h"

SANDBOX_SUITE(api_partition_buffers);

/* Each test is a process of its own. */
static faro_codec codec = FARO_CODEC_LZ4;

static faro_writer_options options_for(uint32_t partitions)
{
    return *SIZED(faro_writer_options, .partitions = partitions, .numbered = 1,
                  .framing = FARO_FRAMING_RAW, .codec = codec);
}

static size_t decode_snappy(struct bytes stored, char *out)
{
    static const uint8_t header[] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0, 0, 0, 0, 1, 0, 0, 0, 1};
    size_t size = 0;
    while (stored.size) {
        if (stored.data[0] == header[0])
            cr_assert_arr_eq(take_front(&stored, sizeof header).data, header, sizeof header);
        size_t stored_size = load_be32(take_front(&stored, 4).data), plain = 0;
        struct bytes body = take_front(&stored, stored_size);
        for (size_t i = 0; i == 0 || body.data[i - 1] & 0x80; i++)
            plain |= (size_t)(body.data[i] & 0x7f) << 7 * i;
        cr_assert(plain <= 32 * KIB && snappy_decompress(body, (uint8_t *)out + size, plain));
        size += plain;
    }
    return size;
}

static size_t decode(struct bytes stored, char *out)
{
    if (codec == FARO_CODEC_SNAPPY) {
        cr_assert(!stored.size || stored.data[0] == 0x82, "a segment has no header");
        return decode_snappy(stored, out);
    }
    size_t size = 0;
    while (stored.size) {
        const uint8_t *header = take_front(&stored, SPARK_HEADER_BYTES).data;
        struct bytes body = take_front(&stored, load_le32(header + SPARK_STORED_SIZE_AT));
        int plain = (int)load_le32(header + SPARK_PLAIN_SIZE_AT);
        cr_assert_arr_eq(header, SPARK_MAGIC, SPARK_TOKEN_AT);
        if (header[SPARK_TOKEN_AT] & SPARK_METHOD_STORED)
            memcpy(out + size, body.data, body.size);
        else
            cr_assert_eq(LZ4_decompress_safe((const char *)body.data, out + size, body.size, plain),
                         plain);
        size += plain;
    }
    return size;
}

/* Commits and closes the writer, which was given `list`, and frees that. */
static void check_commit(faro_writer *writer, uint32_t partitions, struct list *list)
{
    uint64_t *lengths = calloc(partitions, sizeof *lengths);
    int fd = open("map.data", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_ok(faro_writer_commit_fd(writer, fd, FARO_CHECKSUM_NONE, lengths, NULL));
    faro_writer_close(writer);
    close(fd);

    size_t file_size, at = 0, total = SLACK_BYTES;
    for (size_t i = 0; i < list->count; i++)
        total += list->records[i].value.size;
    char *file = read_file("map.data", &file_size), *plain = malloc(total);
    file = realloc(file, file_size + SLACK_BYTES);
    list_sort(list, NULL);
    size_t next = 0;
    for (uint32_t partition = 0; partition < partitions; at += lengths[partition++]) {
        size_t size = decode((struct bytes){(uint8_t *)file + at, lengths[partition]}, plain);
        size_t within = 0;
        bool same = true;
        for (; next < list->count && list->records[next].partition == partition; next++) {
            faro_bytes value = list->records[next].value;
            same &= !value.size || memcmp(plain + within, value.data, value.size) == 0;
            within += value.size;
        }
        cr_assert(same && within == size, "partition %u differs", partition);
    }
    cr_assert(at == file_size && next == list->count);
    free(plain);
    free(file);
    free(lengths);
    list_free(list);
}

static void check_recipe(faro_engine *engine, uint32_t partitions, struct recipe recipe)
{
    struct list list = {0};
    faro_writer_options options = options_for(partitions);
    list_generate(&list, recipe, &(uint64_t){partitions});
    check_commit(fill_writer(engine, &options, &list), partitions, &list);
}

static void check_every_setting(void)
{
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        faro_engine *engine = open_engine(&all[i]);
        check_recipe(engine, 7, (struct recipe){9000, 1, 0, 300, 5});
        check_recipe(engine, 2, (struct recipe){6, 1, 0, 300 * KIB, 2});
        check_recipe(engine, 3, (struct recipe){0, 1, 0, 0, 1});
        cr_assert_eq(usage_of(engine).spill_bytes > 0, all[i].spills, "%s", all[i].flags);
        close_engine(engine);
    }
}

Test(api_partition_buffers, match_the_model_in_every_setting)
{
    check_every_setting();
}

Test(api_partition_buffers, match_the_model_with_snappy)
{
    codec = FARO_CODEC_SNAPPY;
    check_every_setting();
    /* Too many partitions for buffers, so that the commit compresses. */
    faro_engine *engine = open_engine_of(64 * MIB);
    check_recipe(engine, 100000, (struct recipe){3000, 1, 0, 900, 3});
    check_recipe(engine, 100000, (struct recipe){3000, 1, 0, 9, 100000});
    close_engine(engine);
    cr_assert_leq(encoder_bound(CODEC_SNAPPY, BUFFERED_BLOCK_BYTES), ENCODED_BLOCK_BYTES);
}

Test(api_partition_buffers, go_on_with_whatever_the_host_grants)
{
    for (size_t limit = 5 * MIB; limit <= 11 * MIB; limit += sanitized() ? 6 * MIB : 1536 * KIB) {
        struct host host = {.limit_bytes = limit};
        faro_engine *engine = open_hosted_engine(&host);
        check_recipe(engine, 1000, (struct recipe){12000, 1, 0, 2000, 1000});
        cr_assert(host.refusals > 0 && host.granted_bytes == 0 && usage_of(engine).spill_bytes);
        close_engine(engine);
    }
}

Test(api_partition_buffers, are_given_back_when_the_host_asks)
{
    struct list list = {0};
    struct host host = {.limit_bytes = GIB};
    faro_engine *engine = open_hosted_engine(&host);
    faro_writer_options options = options_for(200);
    list_generate(&list, (struct recipe){8000, 1, 0, 500, 200}, &(uint64_t){1});
    faro_writer *writer = fill_writer(engine, &options, &(struct list){list.records, 4000, 0});
    cr_assert_gt(faro_writer_spill(writer), MIB);
    cr_assert(host.granted_bytes < 64 * KIB && usage_of(engine).spill_bytes > 0);

    host.victim = writer;
    assert_ok(faro_writer_put(writer, list.records + 4000, 2000));
    cr_assert_lt(host.granted_bytes, 64 * KIB);
    host.victim = NULL;
    assert_ok(faro_writer_put(writer, list.records + 6000, 2000));
    check_commit(writer, 200, &list);
    close_engine(engine);
}

Test(api_partition_buffers, shrink_for_newcomers)
{
    enum {
        WRITERS = 60
    };
    faro_engine *engine = open_engine_of(64 * MIB);
    faro_writer_options options = options_for(20);
    faro_writer *writers[WRITERS];
    struct list lists[WRITERS] = {0};
    for (size_t i = 0; i < WRITERS; i++) {
        list_generate(&lists[i], (struct recipe){200, 1, 0, 900, 20}, &(uint64_t){i});
        writers[i] = fill_writer(engine, &options, &(struct list){lists[i].records, 100, 0});
    }
    for (size_t i = 0; i < WRITERS; i++)
        assert_ok(faro_writer_put(writers[i], lists[i].records + 100, 100));
    for (size_t i = 0; i < WRITERS; i++)
        check_commit(writers[i], 20, &lists[i]);
    close_engine(engine);
}

Test(api_partition_buffers, count_records_and_refuse_a_wrong_partition)
{
    struct list list = {0};
    faro_engine *engine = open_engine_of(64 * MIB);
    faro_writer_options options = options_for(4);
    list_generate(&list, (struct recipe){3000, 1, 0, 200, 4}, &(uint64_t){1});
    publish_map(engine, "set", &options, fill_writer(engine, &options, &list));
    faro_dataset *dataset;
    faro_description about = {.size = sizeof about};
    assert_ok(faro_dataset_open(engine, "set", &dataset));
    assert_ok(faro_dataset_describe(dataset, &about));
    cr_assert(about.records == 3000 && about.codec == FARO_CODEC_LZ4);
    faro_dataset_close(dataset);

    faro_writer *writer = fill_writer(engine, &options, &list);
    assert_fails(faro_writer_put(writer, &(faro_record){.partition = 4}, 1), FARO_E_ARGUMENT,
                 "no partition 4");
    faro_writer_close(writer);
    list_free(&list);
    close_engine(engine);
}

static int grant_16_mib(void *granted, size_t bytes)
{
    size_t *total = granted;
    if (*total + bytes > 16 * MIB)
        return false;
    *total += bytes;
    return true;
}

static void take_back(void *granted, size_t bytes)
{
    *(size_t *)granted -= bytes;
}

/* All that the Spark plugin promises a task. A large budget makes for the largest spill buffers. */
Test(api_partition_buffers, need_no_more_than_16_mib_of_a_large_budget)
{
    size_t granted = 0;
    faro_engine *engine;
    assert_ok(
        faro_engine_open(SIZED(faro_engine_options, .memory_bytes = GIB, .threads = 1,
                               .acquire = grant_16_mib, .release = take_back, .context = &granted),
                         &engine));
    check_recipe(engine, 2000, (struct recipe){12000, 1, 0, 3000, 2000});
    check_recipe(engine, 100000, (struct recipe){12000, 1, 0, 3000, 100000});
    cr_assert(granted == 0 && usage_of(engine).spill_bytes > 0);
    close_engine(engine);
}
