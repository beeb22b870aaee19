/*
 * Map, shuffle, reduce. A thread for each file writes its words as one map of a new dataset, with
 * a partitioner and a combiner. A reader then merges the maps, and the totals come out in order.
 * Words of more than 255 bytes count in pieces.
 *
 *     cc word_count.c -pthread $(pkg-config --cflags --libs faro) -o word_count
 *     ./word_count dataset one.txt two.txt three.txt
 */
#include <err.h>
#include <faro.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_MAX = 255
};

static void check(faro_status status)
{
    if (status != FARO_OK)
        errx(EXIT_FAILURE, "%s", faro_message());
}

static uint64_t count_in(faro_bytes value)
{
    uint64_t count;
    memcpy(&count, value.data, sizeof count); /* it may not be aligned */
    return count;
}

/* By ranges of the first byte, so that the partitions are in order too. */
static uint32_t by_initial(void *context, faro_bytes word, uint32_t partitions)
{
    (void)context;
    return *(const uint8_t *)word.data * partitions / 256;
}

static size_t add_counts(void *context, faro_bytes word, const faro_bytes *values, size_t count,
                         void *result, size_t capacity)
{
    (void)context, (void)word;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += count_in(values[i]);
    if (capacity >= sizeof sum)
        memcpy(result, &sum, sizeof sum);
    return sizeof sum;
}

static const faro_writer_options map_options = {
    .size = sizeof map_options,
    .partitions = 32,
    .partition = by_initial,
    .combine = add_counts,
};

struct map {
    faro_engine *engine;
    faro_builder *builder;
    uint32_t number;
    const char *path;
    pthread_t thread;
};

static void *write_map(void *argument)
{
    const struct map *map = argument;
    FILE *file = fopen(map->path, "r");
    if (!file)
        err(EXIT_FAILURE, "%s", map->path);

    faro_writer *writer;
    check(faro_writer_open(map->engine, &map_options, &writer));
    const uint64_t one = 1;
    for (char word[WORD_MAX + 1]; fscanf(file, "%255s", word) == 1;) {
        faro_record record = {.key = {word, strlen(word)}, .value = {&one, sizeof one}};
        if (record.key.size > 0)
            check(faro_writer_put(writer, &record, 1));
    }
    if (ferror(file))
        err(EXIT_FAILURE, "%s", map->path);
    check(faro_writer_commit(writer, map->builder, map->number));
    faro_writer_close(writer);
    fclose(file);
    return NULL;
}

static void write_dataset(faro_engine *engine, const char *dir, char **paths, uint32_t count)
{
    faro_builder_options options = {.size = sizeof options, .dirs = &dir, .dir_count = 1};
    faro_builder *builder;
    check(faro_builder_open(engine, &options, &map_options, &builder));

    struct map *maps = calloc(count, sizeof *maps);
    if (!maps)
        err(EXIT_FAILURE, "calloc");
    for (uint32_t i = 0; i < count; i++) {
        maps[i] = (struct map){.engine = engine, .builder = builder, .number = i, .path = paths[i]};
        if (pthread_create(&maps[i].thread, NULL, write_map, &maps[i]))
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    for (uint32_t i = 0; i < count; i++)
        pthread_join(maps[i].thread, NULL);
    free(maps);

    check(faro_builder_publish(builder, count));
    faro_builder_close(builder);
}

/* Each map has a word once, and the merge makes neighbours of them. */
static void print_totals(faro_reader *reader)
{
    faro_record record;
    size_t count;
    check(faro_reader_next(reader, &record, 1, &count));
    while (count > 0) {
        char word[WORD_MAX];
        size_t size = record.key.size;
        memcpy(word, record.key.data, size); /* the record lasts only until the next call */
        uint64_t total = 0;
        do {
            total += count_in(record.value);
            check(faro_reader_next(reader, &record, 1, &count));
        } while (count > 0 && record.key.size == size && !memcmp(record.key.data, word, size));
        printf("%.*s %" PRIu64 "\n", (int)size, word, total);
    }
    if (fflush(stdout) || ferror(stdout))
        err(EXIT_FAILURE, "standard output");
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "usage: word_count NEW_DIR FILE...");
    faro_engine *engine;
    check(faro_engine_open(NULL, &engine));
    write_dataset(engine, argv[1], argv + 2, argc - 2);

    faro_dataset *dataset;
    faro_reader *reader;
    check(faro_dataset_open(engine, argv[1], &dataset));
    check(faro_reader_open(dataset, NULL, &reader));
    print_totals(reader);

    faro_reader_close(reader);
    faro_dataset_close(dataset);
    faro_engine_close(engine);
    return EXIT_SUCCESS;
}
