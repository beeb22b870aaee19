/* Options, and handles that share an engine. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/model.h"

SANDBOX_SUITE(api_engine);

Test(api_engine, takes_options_of_other_releases)
{
    struct {
        faro_engine_options known;
        uint64_t future;
    } newer = {.known.size = sizeof newer};
    faro_engine *engine;
    assert_ok(faro_engine_open(&newer.known, &engine));
    close_engine(engine);
    newer.future = 1;
    assert_fails(faro_engine_open(&newer.known, &engine), FARO_E_ARGUMENT, FARO_VERSION);
    cr_assert_null(engine);
    assert_fails(faro_engine_open(&(faro_engine_options){0}, &engine), FARO_E_ARGUMENT, "sizeof");

    faro_engine_options older = {.size = offsetof(faro_engine_options, io), .io = 99};
    assert_ok(faro_engine_open(&older, &engine));
    faro_usage usage = {offsetof(faro_usage, spill_bytes), 7, 7};
    assert_ok(faro_engine_usage(engine, &usage));
    cr_assert(usage.memory_bytes == 0 && usage.spill_bytes == 7);
    close_engine(engine);
    older.size = sizeof older;
    assert_fails(faro_engine_open(&older, &engine), FARO_E_ARGUMENT, "unknown");
}

/* Puts `mib` of records, whose framed size is 1 KiB. */
static faro_status put_mib(faro_writer *writer, size_t mib)
{
    static const char value[KIB - 8];
    faro_status status = FARO_OK;
    for (uint32_t i = 0; i < mib * KIB && !status; i++)
        status = faro_writer_put(writer, &(faro_record){.value = {value, sizeof value}}, 1);
    return status;
}

static faro_status commit_and_close(faro_writer *writer, uint64_t *length)
{
    int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
    faro_status status = faro_writer_commit_fd(writer, fd, FARO_CHECKSUM_NONE, length, NULL);
    faro_writer_close(writer);
    close(fd);
    return status;
}

Test(api_engine, idle_handles_make_room_for_newcomers)
{
    struct list list = {0};
    list_generate(&list, (struct recipe){20000, 9000, 500, 500, 0}, &(uint64_t){1});
    faro_engine *engine = open_engine_of(64 * MIB);
    faro_sorter *sorter = fill_sorter(engine, NULL, &list);
    faro_writer *writers[24];
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        writers[i] = fill_writer(engine, NULL, &(struct list){0});
        assert_ok(put_mib(writers[i], 2 + 24 / (i + 2)));
    }
    struct list found = drain_sorter(sorter);
    list_sort(&list, ascending);
    assert_lists_equal(&found, &list, true);
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        uint64_t length;
        assert_ok(commit_and_close(writers[i], &length));
        cr_assert_eq(length, (2 + 24 / (i + 2)) * MIB);
    }
    close_engine(engine);
}

struct task {
    faro_engine *engine;
    faro_writer *writer;
    const struct list *list;
    struct failure failure;
    uint64_t length;
    _Atomic bool done;
    pthread_t thread;
};

static void *write_alone(void *context)
{
    struct task *task = context;
    if (!failure_keep(&task->failure, faro_writer_open(task->engine, NULL, &task->writer))) {
        put_mib(task->writer, 3);
        failure_keep(&task->failure, commit_and_close(task->writer, &task->length));
    }
    return NULL;
}

Test(api_engine, serves_many_more_threads_than_cores)
{
    faro_engine *engine = open_engine_of(64 * MIB);
    static struct task tasks[48];
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        tasks[i].engine = engine;
        cr_assert_eq(pthread_create(&tasks[i].thread, NULL, write_alone, &tasks[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        pthread_join(tasks[i].thread, NULL);
        assert_ok(failure_raise(&tasks[i].failure));
        cr_assert_eq(tasks[i].length, 3 * MIB);
    }
    close_engine(engine);
}

static void *put_singly(void *context)
{
    struct task *task = context;
    for (size_t i = 0; i < task->list->count; i++) {
        faro_writer_put(task->writer, &task->list->records[i], 1);
        if (i % 500 == 0)
            sched_yield();
    }
    task->done = true;
    return NULL;
}

Test(api_engine, a_writer_moves_between_threads_while_another_asks_it_to_spill)
{
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        struct list list = {0};
        list_generate(&list, (struct recipe){10000, 9000, 0, 90, 0}, &(uint64_t){i});
        faro_engine *engine = open_engine(&all[i]);
        struct task task = {.writer = fill_writer(engine, NULL, &(struct list){0}), .list = &list};
        cr_assert_eq(pthread_create(&task.thread, NULL, put_singly, &task), 0);
        for (int asks = 0; asks < 200 && !task.done; asks++, usleep(50))
            faro_writer_spill(task.writer);
        pthread_join(task.thread, NULL);
        publish_map(engine, "set", NULL, task.writer);
        struct list found = list_dataset(engine, "set", NULL);
        assert_lists_equal(&found, &list, true);
        close_engine(engine);
    }
}

static void assert_remedy(faro_status status, const char *remedy)
{
    cr_assert_neq(status, FARO_OK);
    cr_assert(strstr(faro_message(), remedy) && !strstr(faro_message(), " -"), "%s",
              faro_message());
}

Test(api_engine, remedies_name_options_and_not_flags)
{
    struct list none = {0};
    faro_engine *engine = open_hosted_engine(&(struct host){0});
    faro_writer *writer = fill_writer(engine, NULL, &none);
    assert_remedy(put_mib(writer, 1), "`memory_bytes`");
    faro_writer_close(writer);
    close_engine(engine);

    assert_ok(faro_engine_open(SIZED(faro_engine_options, .memory_bytes = MIB, .local_dir_count = 1,
                                     .local_dirs = (const char *[]){"missing"}),
                               &engine));
    writer = fill_writer(engine, NULL, &none);
    assert_remedy(put_mib(writer, 4), "`local_dirs`");
    faro_writer_close(writer);

    faro_builder *builder;
    publish_map(engine, "set", NULL, fill_writer(engine, NULL, &none));
    assert_remedy(faro_builder_open(
                      engine,
                      SIZED(faro_builder_options, .dirs = (const char *[]){"set"}, .dir_count = 1),
                      NULL, &builder),
                  "`replace`");
    close_engine(engine);
}
