/* A server in this process, whose second disk is stuck: all the threads of its pool are waiting. */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "serve/push_model.h"
#include "serve/server.h"
#include "serve/session/connection.h"

SANDBOX_SUITE(serve_stuck_disk);

static const uint64_t small_map[] = {0, 10, 30};

static sem_t disk_answers;

static void wait_for_disk(struct blocking_task *task, struct server_thread *thread)
{
    (void)task, (void)thread;
    while (sem_wait(&disk_answers) != 0)
        continue;
}

static void note_port(void *context, const char *line)
{
    (void)context;
    if (strstr(line, "listening on"))
        server_port = strtoul(strrchr(line, ':') + 1, NULL, 10);
}

static int stop_pipe[2];

static void *run_server(void *server)
{
    server_run(server, stop_pipe[0]);
    return NULL;
}

static struct faro_engine *engine;
static struct server *server;
static pthread_t server_thread;

static void start_server(const char *flags)
{
    struct server_options options = {(const char *[]){"root/d0", "root/d1", "root/d2"}, 3,
                                     "127.0.0.1:0", .log = note_port, .push = true};
    faro_io io = strstr(flags, "uring") ? FARO_IO_URING : FARO_IO_SYNC;
    signal(SIGPIPE, SIG_IGN);
    assert_ok(engine_open(
        &(struct engine_options){.memory_bytes = 64 * MIB, .workers = 1, .io = io}, &engine));
    assert_ok(server_open(engine, &options, &server));
    cr_assert(pipe(stop_pipe) == 0 &&
              pthread_create(&server_thread, NULL, run_server, server) == 0);
    static struct blocking_task stuck[BLOCKING_THREADS_MAX];
    sem_init(&disk_answers, 0, 0);
    for (size_t i = 0; i < COUNT_OF(stuck); i++) {
        stuck[i].run = wait_for_disk;
        blocking_pool_submit(&server_service(server)->roots.items[1].pool, &stuck[i]);
    }
}

static void free_disk(void)
{
    for (size_t i = 0; i < BLOCKING_THREADS_MAX; i++)
        sem_post(&disk_answers);
}

static void stop_server(void)
{
    cr_assert(write(stop_pipe[1], "", 1) == 1 && pthread_join(server_thread, NULL) == 0);
    server_close(server);
    cr_assert(engine->budget.used_bytes == 0);
    engine_close(engine);
}

Test(serve_stuck_disk, it_delays_only_its_own_readers)
{
    FOR_EACH_BACK_END(flags)
    {
        start_server(flags);
        /* Map 0 is on the other two disks. To learn that a file is absent takes its disk. */
        write_map(0, 0, small_map, 2);
        char name[32] = "rdd_0_0";
        for (int split = 1; !strstr(spark_path(name), "/d1/"); split++)
            sprintf(name, "rdd_0_%d", split);
        int fd = dial_registered(), waiting[2 * BLOCKING_THREADS_MAX];
        for (size_t i = 0; i < COUNT_OF(waiting); i++) {
            put_strings(rpc_begin(RPC_OPEN_BLOCKS, "1"), (const char *[]){name}, 1);
            rpc_call(waiting[i] = dial());
            ask_chunks(waiting[i], 1, 0, 1);
        }
        assert_map_bytes(fetch_one(fd, 0, 1), 0, 10, 30);
        cr_assert(unlink(spark_path("shuffle_0_0_0.data")) == 0);
        assert_failure(fetch_one(fd, 0, 1), WIRE_CHUNK_FAILURE, "No such file");
        cr_assert(recv(waiting[0], name, 1, MSG_DONTWAIT) < 0);

        free_disk();
        for (size_t i = 0; i < COUNT_OF(waiting); i++)
            assert_failure(receive_answer(waiting[i]), WIRE_CHUNK_FAILURE, "No such file");
        stop_server();
    }
}

/* The block's copy waits for the disk, and takes the budget past three quarters before the reply.
 */
Test(serve_stuck_disk, a_push_that_fills_the_budget_is_still_answered)
{
    FOR_EACH_BACK_END(flags)
    {
        start_server(flags);
        int fd = dial_pusher(), reduce = 0;
        struct stage stage = {0, 0, MIB, MIB};
        while (!strstr(merged_path(stage, reduce, "data"), "/d1/"))
            reduce++;
        cr_assert(push_one(fd, (struct stage){1, 0, 10, 10}, 0, 0) == 0);
        struct bytes frame = push_frame(stage, 0, reduce);
        struct budget *budget = &engine->budget;
        size_t before = budget->used_bytes;
        send_bytes(fd, frame.data, frame.size - 1);
        AWAIT(budget->used_bytes > before + MIB / 2);
        size_t others = budget->limit_bytes / 4 * 3 - budget->used_bytes;
        assert_ok(budget_charge(budget, others));
        send_bytes(fd, frame.data + frame.size - 1, 1);
        cr_assert(receive_code(fd, stage, 0, reduce) == 0);

        budget_release(budget, others);
        free_disk();
        cr_assert(finalize_and_check(fd, stage, reduce + 1) == 1);
        stop_server();
    }
}

Test(serve_stuck_disk, pushes_wait_for_it_while_fetches_go_on)
{
    FOR_EACH_BACK_END(flags)
    {
        start_server(flags);
        write_map(0, 0, small_map, 2);
        int reader = dial_registered(), pusher = dial();
        assert_body(register_pusher(pusher, "2", 0), "");
        struct stage stage = {0, 0, MIB, MIB};
        int reduce = 0;
        while (!strstr(merged_path(stage, reduce, "data"), "/d1/"))
            reduce++;
        /* Four fill the sixteenth of the budget that may wait for disks. */
        for (int map = 0; map < 4; map++)
            cr_assert(push_one(pusher, stage, map, reduce) == 0);
        struct stage small = {1, 0, 10, 10};
        struct bytes frame = push_frame(small, 0, 0);
        send_bytes(pusher, frame.data, frame.size);
        for (int i = 0; i < 20; i++)
            assert_map_bytes(fetch_one(reader, 0, 1), 0, 10, 30);
        cr_assert(recv(pusher, &(char){0}, 1, MSG_DONTWAIT) < 0);

        free_disk();
        cr_assert(receive_code(pusher, small, 0, 0) == 0);
        cr_assert(finalize_and_check(pusher, stage, reduce + 1) == 4);
        stop_server();
    }
}
