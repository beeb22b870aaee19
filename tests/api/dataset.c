#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/model.h"

SANDBOX_SUITE(api_dataset);

enum {
    MAPS = 4,
    PARTITIONS = 6
};

struct map_task {
    faro_engine *engine;
    const faro_writer_options *options;
    faro_builder *builder;
    struct list records;
    uint32_t map;
    faro_status status;
    pthread_t thread;
};

static void *write_map(void *context)
{
    struct map_task *task = context;
    faro_writer *writer;
    task->status = faro_writer_open(task->engine, task->options, &writer);
    if (task->status)
        return NULL;
    faro_writer_put(writer, task->records.records, task->records.count);
    task->status = faro_writer_commit(writer, task->builder, task->map);
    faro_writer_close(writer);
    return NULL;
}

/* Builds "set" with a thread for each map, of which the second is empty. Returns what is in range.
 */
static struct list build(faro_engine *engine, const faro_writer_options *options, faro_range range)
{
    struct map_task tasks[MAPS];
    struct list expected = {0};
    faro_builder *builder = open_builder(engine, "set", options);
    for (uint32_t map = 0; map < MAPS; map++) {
        struct map_task *task = &tasks[map];
        *task = (struct map_task){engine, options, builder, .map = map};
        list_generate(&task->records, (struct recipe){map == 1 ? 0 : 4000, 900, 0, 60, PARTITIONS},
                      &(uint64_t){map});
        cr_assert_eq(pthread_create(&task->thread, NULL, write_map, task), 0);
    }
    for (uint32_t map = 0; map < MAPS; map++) {
        pthread_join(tasks[map].thread, NULL);
        cr_assert_eq(tasks[map].status, FARO_OK);
        for (size_t i = 0; i < tasks[map].records.count; i++) {
            const faro_record *record = &tasks[map].records.records[i];
            if (map >= range.map_begin && map < range.map_end &&
                record->partition >= range.partition_begin &&
                record->partition < range.partition_end)
                list_add(&expected, record);
        }
        list_free(&tasks[map].records);
    }
    assert_ok(faro_builder_publish(builder, MAPS));
    faro_builder_close(builder);
    return expected;
}

#define MAP_OPTIONS(...)                                                                           \
    SIZED(faro_writer_options, .partitions = PARTITIONS, .numbered = 1, __VA_ARGS__)

static const faro_range everything = {0, PARTITIONS, 0, MAPS};

Test(api_dataset, ranges_are_concatenated_or_merged_in_every_setting)
{
    faro_compare_fn *const orders[] = {NULL, ascending, descending};
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        faro_engine *engine = open_engine(&all[i]);
        for (size_t order = 0; order < COUNT_OF(orders); order++) {
            faro_compare_fn *compare = order == 2 ? descending : NULL;
            faro_range range = (i + order) % 2 ? everything : (faro_range){2, 5, 1, MAPS};
            struct list expected =
                build(engine, MAP_OPTIONS(.sorted = order == 1, .compare = compare, .codec = i % 4),
                      range);
            struct list found = list_dataset(
                engine, "set", SIZED(faro_reader_options, .range = &range, .compare = compare));
            list_sort(&expected, orders[order]);
            assert_lists_equal(&found, &expected, true);
        }
        close_engine(engine);
    }
}

struct fixture {
    faro_engine *engine;
    faro_dataset *dataset;
    faro_reader *reader;
    char *stream; /* the values, in reading order */
    size_t size;
};

static struct fixture raw_dataset(void)
{
    struct fixture it = {.engine = open_engine_of(0), .stream = malloc(MIB)};
    struct list list = build(it.engine, MAP_OPTIONS(.framing = FARO_FRAMING_RAW), everything);
    list_sort(&list, NULL);
    for (size_t i = 0; i < list.count; it.size += list.records[i++].value.size)
        memcpy(it.stream + it.size, list.records[i].value.data, list.records[i].value.size);
    list_free(&list);
    assert_ok(faro_dataset_open(it.engine, "set", &it.dataset));
    assert_ok(faro_reader_open(it.dataset, NULL, &it.reader));
    return it;
}

static void finish(struct fixture *it)
{
    faro_reader_close(it->reader);
    faro_dataset_close(it->dataset);
    close_engine(it->engine);
    free(it->stream);
}

Test(api_dataset, reads_as_a_stream)
{
    struct fixture it = raw_dataset();
    char piece[7001];
    size_t at = 0, size;
    do {
        assert_ok(faro_reader_read(it.reader, piece, sizeof piece, &size));
        cr_assert(at + size <= it.size && memcmp(piece, it.stream + at, size) == 0);
        at += size;
    } while (size == sizeof piece);
    cr_assert_eq(at, it.size);
    assert_fails(faro_reader_send(it.reader, -1, NULL), FARO_E_ARGUMENT, "one way");
    finish(&it);
}

Test(api_dataset, gives_segments_in_place)
{
    struct fixture it = raw_dataset();
    const uint32_t maps[] = {0, 2, 3};
    static char bytes[MIB];
    size_t at = 0, seen = 0;
    faro_segment segment;
    for (; faro_reader_next_segment(it.reader, &segment) == FARO_OK && segment.size; seen++) {
        cr_assert(segment.partition == seen / 3 && segment.map == maps[seen % 3]);
        at += pread(segment.fd, bytes + at, segment.size, (off_t)segment.offset);
    }
    cr_assert(seen == 3 * PARTITIONS && at == it.size && memcmp(bytes, it.stream, at) == 0);
    faro_reader_cancel(it.reader);
    assert_fails(faro_reader_next_segment(it.reader, &segment), FARO_E_CANCELLED, "cancelled");
    finish(&it);
}

static void *receive(void *fd)
{
    char *bytes = calloc(1, MIB);
    if (bytes)
        recv(*(int *)fd, bytes, MIB, MSG_WAITALL);
    return bytes;
}

Test(api_dataset, sends_to_a_socket)
{
    struct fixture it = raw_dataset();
    int ends[2];
    uint64_t sent;
    pthread_t receiver;
    void *received;
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    cr_assert_eq(pthread_create(&receiver, NULL, receive, &ends[1]), 0);
    assert_ok(faro_reader_send(it.reader, ends[0], &sent));
    close(ends[0]);
    pthread_join(receiver, &received);
    cr_assert(sent == it.size && memcmp(received, it.stream, it.size) == 0);
    free(received);
    finish(&it);
}

Test(api_dataset, a_closed_pipe_is_a_status_and_not_a_signal)
{
    struct fixture it = raw_dataset();
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    cr_assert_eq(pipe(ends), 0);
    close(ends[0]);
    cr_assert_eq(faro_reader_send(it.reader, ends[1], NULL), FARO_E_CANCELLED);
    finish(&it);
}

Test(api_dataset, notices_damage)
{
    struct fixture it = raw_dataset();
    static char bytes[MIB];
    size_t size;
    assert_shell("for f in set/*.data; do [ ! -s $f ] || printf X | dd of=$f conv=notrunc; done");
    cr_assert_eq(faro_reader_read(it.reader, bytes, sizeof bytes, &size), FARO_E_CORRUPT);
    cr_assert_eq(faro_reader_read(it.reader, bytes, sizeof bytes, &size), FARO_E_CORRUPT);
    finish(&it);
}

struct progress {
    struct fixture *fixture;
    size_t at, tasks;
};

static faro_status read_task(void *context, faro_range range, uint64_t bytes)
{
    static char found[MIB];
    struct progress *progress = context;
    faro_reader *reader;
    size_t size;
    assert_ok(faro_reader_open(progress->fixture->dataset,
                               SIZED(faro_reader_options, .range = &range), &reader));
    assert_ok(faro_reader_read(reader, found, sizeof found, &size));
    faro_reader_close(reader);
    cr_assert(size == bytes && memcmp(found, progress->fixture->stream + progress->at, size) == 0);
    progress->at += size;
    progress->tasks++;
    return FARO_OK;
}

Test(api_dataset, planned_tasks_cover_it_once)
{
    struct fixture it = raw_dataset();
    const struct {
        uint64_t target_bytes;
        int split;
        size_t tasks;
    } plans[] = {{MIB, 0, 1}, {it.size / 5 * 2, 0, 3}, {1, 0, PARTITIONS}, {1, 1, 3 * PARTITIONS}};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        struct progress progress = {.fixture = &it};
        assert_ok(faro_dataset_plan(it.dataset, plans[i].target_bytes, plans[i].split, read_task,
                                    &progress));
        cr_assert(progress.at == it.size && progress.tasks == plans[i].tasks, "plan %zu", i);
    }
    finish(&it);
}

static faro_status commit_empty(faro_engine *engine, const faro_writer_options *options,
                                faro_builder *builder, uint32_t map)
{
    struct map_task task = {engine, options, builder, .map = map};
    write_map(&task);
    return task.status;
}

Test(api_dataset, appears_only_with_each_map_once_and_alike)
{
    faro_engine *engine = open_engine_of(0);
    faro_builder *builder = open_builder(engine, "set", NULL);
    assert_ok(commit_empty(engine, NULL, builder, 1));
    assert_fails(commit_empty(engine, NULL, builder, 1), FARO_E_ARGUMENT, "map 1");
    assert_fails(commit_empty(engine, SIZED(faro_writer_options, .partitions = 2), builder, 0),
                 FARO_E_ARGUMENT, "number of partitions");
    assert_fails(commit_empty(engine, SIZED(faro_writer_options, .sorted = 1), builder, 0),
                 FARO_E_ARGUMENT, "order");
    assert_fails(faro_builder_publish(builder, 2), FARO_E_ARGUMENT, "map 0 has not");
    assert_ok(commit_empty(engine, NULL, builder, 0));
    assert_fails(faro_builder_publish(builder, 1), FARO_E_ARGUMENT, "2 maps");
    cr_assert_neq(access("set/_manifest.json", F_OK), 0);
    assert_ok(faro_builder_publish(builder, 2));
    assert_fails(commit_empty(engine, NULL, builder, 2), FARO_E_ARGUMENT, "publish");
    faro_builder_close(builder);
    cr_assert_eq(list_dataset(engine, "set", NULL).count, 0);
    close_engine(engine);
}

Test(api_dataset, is_shared_with_the_command)
{
    faro_engine *engine = open_engine_of(0);
    faro_record lines[] = {{.value = {"late", 4}, .partition = 5}, {.value = {"early", 5}}};
    const faro_writer_options *options =
        MAP_OPTIONS(.framing = FARO_FRAMING_DELIMITED, .delimiter = '\n');
    publish_map(engine, "ours", options, fill_writer(engine, options, &(struct list){lines, 2, 2}));
    assert_prints("early\nlate\n", "faro cat ours");

    write_text("in.csv", "id,text\n1,\"two\nlines\"\n");
    assert_shell("faro partition in.csv --by id -n 1 -o theirs");
    struct list found = list_dataset(engine, "theirs", NULL), expected = {0};
    list_add(&expected, &(faro_record){.value = {"1,\"two\nlines\"", 13}});
    assert_lists_equal(&found, &expected, false);

    faro_dataset *dataset;
    faro_description about = {.size = sizeof about};
    assert_ok(faro_dataset_open(engine, "theirs", &dataset));
    assert_ok(faro_dataset_describe(dataset, &about));
    cr_assert_eq(ascending(NULL, about.header, (faro_bytes){"id,text\n", 8}), 0);
    faro_dataset_close(dataset);
    close_engine(engine);
}
