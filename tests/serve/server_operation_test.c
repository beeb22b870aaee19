#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "serve/peer.h"
#include "serve/session/connection.h"
#include "serve/transport/listener.h"

SANDBOX_SUITE(serve_operation);

static const uint64_t small_map[] = {0, 10, 30};

static void assert_closed(int fd, const char *logged_words)
{
    cr_assert(receive_answer(fd).type == -1 && logged(logged_words), "%s", logged_words);
    close(fd);
}

/* Opens a fetch of the same block many times over. */
static struct answer open_many(int fd, int blocks)
{
    struct wire_writer *out = rpc_begin(RPC_FETCH_BLOCKS, "1");
    wire_put_bytes(out, from_hex("00000000 00000001 0000000000000000 00000001"));
    wire_put_i32(out, blocks);
    memset(out->data + out->size, 0, 4 * blocks + 1);
    out->size += 4 * blocks + 1;
    return rpc_call(fd);
}

static void check_bad_frames(void)
{
    static const char *const frames[][2] = {
        {"0000000001000001 03", "a frame of 16777217 bytes is beyond the limit"},
        {"0000000000000008", "not the protocol"},
        {"160303010001 0000fc", "has no --tls-cert"},
        {"0000000000000009 63", "type 99 is not a request"},
        {"000000000000000a 00 00", "type 0 is malformed"},
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        int fd = dial();
        send_hex(fd, frames[i][0]);
        assert_closed(fd, frames[i][1]);
    }
    int fd = dial();
    ask_stream(fd, "%05000d", 1);
    assert_closed(fd, "a stream's id is beyond the limit");
}

static void check_registration_limits(int fd)
{
    const char *dirs[REQUEST_DIRS_MAX + 1], *dir = absolute("root/d0");
    for (size_t i = 0; i < COUNT_OF(dirs); i++)
        dirs[i] = dir;
    char name[PATH_MAX] = {0};
    memset(name, '/', REQUEST_NAME_BYTES_MAX + 1);
    assert_failure(register_dirs(fd, name, dirs, 1), WIRE_RPC_FAILURE, "1025 bytes in an id");
    assert_failure(register_dirs(fd, "2", dirs, COUNT_OF(dirs)), WIRE_RPC_FAILURE,
                   "257 local dirs");
    assert_failure(rpc_call_hex(fd, "02 AE 00000001 000000022f64 00010001 000000016d"),
                   WIRE_RPC_FAILURE, "65537 subdirectories");
    assert_body(register_dirs(fd, "2", dirs, REQUEST_DIRS_MAX), "");
    assert_failure(register_dirs(fd, "3", dirs, 1), WIRE_RPC_FAILURE, "--max-registrations");
    for (size_t i = 0; i < 100; i++)
        dirs[i] = "2";
    put_strings(rpc_begin(RPC_GET_LOCAL_DIRS, NULL), dirs, 100);
    assert_failure(rpc_call(fd), WIRE_RPC_FAILURE, "list of local dirs is beyond the limit");
    assert_body(register_dirs(fd, "2", &dir, 1), "");

    memset(name, '/', sizeof name - 1);
    for (size_t i = 0; i < 100; i++)
        dirs[i] = name;
    assert_failure(register_dirs(fd, "2", dirs, 1), WIRE_RPC_FAILURE, "too long");
    assert_failure(register_dirs(fd, "2", dirs, 100), WIRE_RPC_FAILURE, "limit of 128 KiB");
}

static void check_stream_limits(void)
{
    int fd = dial();
    assert_failure(open_many(fd, REQUEST_LIST_MAX + 1), WIRE_RPC_FAILURE, "1048577 blocks");
    cr_assert(open_many(fd, REQUEST_LIST_MAX).type == WIRE_RPC_RESPONSE);
    assert_failure(open_many(fd, REQUEST_LIST_MAX), WIRE_RPC_FAILURE, "limit of 64 MiB");
    ask_chunks(fd, 1, 0, 1);
    assert_map_bytes(receive_answer(fd), 0, 0, 10);

    struct bytes call = from_hex("000000000000003d 03 0000000000000009 00000028 09 AE 00000000"
                                 "00000001 0000000000000000 00000001 00000001 00000000 00");
    uint8_t calls[127][61], replies[127][34];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        memcpy(calls[i], call.data, sizeof calls[i]);
    for (size_t streams = 1; streams < CONNECTION_STREAMS_MAX; streams += COUNT_OF(calls)) {
        send_bytes(fd, calls, sizeof calls);
        cr_assert(receive_bytes(fd, replies, sizeof replies) &&
                  replies[126][8] == WIRE_RPC_RESPONSE);
    }
    assert_failure(open_many(fd, 1), WIRE_RPC_FAILURE, "limit of 16384 open streams");
    shutdown(fd, SHUT_WR);
    assert_closed(fd, "open streams");
}

Test(serve_operation, limits_refuse_one_client_only)
{
    FOR_EACH_BACK_END(flags)
    {
        write_map(0, 0, small_map, 2);
        serve(flags, "--max-connections 3 --max-registrations 2 -S 512M");
        int fd = dial_registered();
        check_bad_frames();
        check_registration_limits(fd);
        check_stream_limits();
        int second = dial(), third = dial();
        assert_closed(dial(), "3 connections are open");
        assert_map_bytes(fetch_one(fd, 0, 1), 0, 10, 30);
        assert_map_bytes(fetch_one(second, 0, 1), 0, 10, 30);
        assert_map_bytes(fetch_one(third, 0, 1), 0, 10, 30);
        serve_stop();
        cr_assert(metric("refused_connections_total") == 7);
    }
}

static void continue_server(int signal)
{
    (void)signal;
    kill(server_pid, SIGCONT);
}

/* The server stands still until an alarm has cut the send of a long frame short. */
Test(serve_operation, a_frame_whose_sending_is_interrupted_is_answered)
{
    signal(SIGALRM, continue_server);
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, "");
        int fd = dial_registered();
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){100000}, sizeof(int));
        kill(server_pid, SIGSTOP);
        ualarm(200000, 0);
        cr_assert(open_many(fd, REQUEST_LIST_MAX).type == WIRE_RPC_RESPONSE);
        close(fd);
        serve_stop();
    }
}

Test(serve_operation, little_memory_and_few_descriptors)
{
    FOR_EACH_BACK_END(flags)
    {
        for (int map = 0; map < 200; map++)
            write_map(map, map, small_map, 2);
        serve_after("ulimit -n 200;", flags, "-S 64M");
        int fd = dial_registered(), greedy = dial(), greedier = dial();
        cr_assert(open_many(greedy, REQUEST_LIST_MAX).type == WIRE_RPC_RESPONSE);
        assert_failure(open_many(greedier, REQUEST_LIST_MAX / 2), WIRE_RPC_FAILURE, "--memory");
        ask_chunks(fd, open_fetch(fd, 0, 200, 1, 2, false), 0, 200);
        for (int map = 0; map < 200; map++)
            assert_map_bytes(receive_answer(fd), map, 10, 30);
        close(greedy);
        serve_stop();
    }
}

Test(serve_operation, registrations_leave_room_for_fetches)
{
    assert_shell("mkdir -p root/d{0,1,2}");
    write_map(0, 0, small_map, 2);
    serve("", "-S 64M");
    int fd = dial_registered(), count = 0;
    char dir[3000], name[16];
    memset(dir, '/', sizeof dir);
    const char *dirs[40], *real = absolute("root/d0");
    memcpy(dir + sizeof dir - strlen(real) - 1, real, strlen(real) + 1);
    for (size_t i = 0; i < COUNT_OF(dirs); i++)
        dirs[i] = dir;
    struct answer answer;
    do {
        sprintf(name, "e%d", count++);
        answer = register_dirs(fd, name, dirs, COUNT_OF(dirs));
    } while (answer.type == WIRE_RPC_RESPONSE);
    assert_failure(answer, WIRE_RPC_FAILURE, "registrations have reached their limit");
    assert_body(register_dirs(fd, "e0", dirs, 1), "");
    assert_body(register_dirs(fd, "e1", dirs, 1), "");
    assert_body(register_dirs(fd, name, dirs, COUNT_OF(dirs)), "");
    assert_map_bytes(fetch_one(dial(), 0, 1), 0, 10, 30);
    serve_stop();
}

/* A failure reply would cost Spark a stage, and tell `faro cat` that its dataset is gone. */
Test(serve_operation, a_lack_of_descriptors_is_left_to_be_retried)
{
    assert_shell("mkdir -p root/d{0,1,2}");
    write_map(0, 0, small_map, 2);
    assert_shell("seq 9 | faro partition -n 1 -o root/known && cp -r root/known root/new");
    serve("", "");
    int fds[] = {dial_registered(), dial(), dial()};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        ask_stream(fds[i], "faro1:-:manifest:0:1:known");
        cr_assert(receive_answer(fds[i]).type == WIRE_STREAM_RESPONSE);
    }
    struct rlimit usual;
    cr_assert(prlimit(server_pid, RLIMIT_NOFILE, NULL, &usual) == 0);
    cr_assert(prlimit(server_pid, RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL) == 0);
    ask_chunks(fds[0], open_fetch(fds[0], 0, 1, 1, 2, false), 0, 1);
    ask_stream(fds[1], "faro1:00:manifest:0:1:known");
    ask_stream(fds[2], "faro1:00:manifest:0:1:new");
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        assert_closed(fds[i], "Too many open files");
    cr_assert(prlimit(server_pid, RLIMIT_NOFILE, &usual, NULL) == 0);
    assert_map_bytes(fetch_one(dial(), 0, 1), 0, 10, 30);
    serve_stop();
}

/* Descriptors may run out at any step of loading a dataset. */
Test(serve_operation, a_lack_of_descriptors_never_means_that_a_dataset_changed)
{
    assert_shell("mkdir -p root/deep && seq 9 | faro partition -n 1 -o root/deep/a -o root/deep/b");
    assert_shell("sed -n 's/.*\"id\": \"\\(.*\\)\",/\\1/p' root/deep/a/_manifest.json");
    char id[64];
    snprintf(id, sizeof id, "%.*s", (int)strcspn(shell_out(), "\n"), shell_out());
    serve("", "");
    struct rlimit usual;
    cr_assert(prlimit(server_pid, RLIMIT_NOFILE, NULL, &usual) == 0);
    struct answer answer = {.type = -1};
    for (struct rlimit few = {3, usual.rlim_max}; answer.type == -1; few.rlim_cur++) {
        int fd = dial();
        assert_failure(fetch_one(fd, 0, 0), WIRE_CHUNK_FAILURE, "not registered");
        cr_assert(prlimit(server_pid, RLIMIT_NOFILE, &few, NULL) == 0 && few.rlim_cur < 100);
        ask_stream(fd, "faro1:%s:manifest:0:1:deep/a", id);
        answer = receive_answer(fd);
        cr_assert(prlimit(server_pid, RLIMIT_NOFILE, &usual, NULL) == 0 && close(fd) == 0);
    }
    cr_assert(answer.type == WIRE_STREAM_RESPONSE, "%s", answer.body.data);
    serve_stop();
    cr_assert(logged("Too many open files"));
}

Test(serve_operation, a_path_cannot_forge_a_line_of_the_log)
{
    assert_shell("mkdir -p 'root/a\nforged' && echo x > 'root/a\nforged/_manifest.json'");
    serve("", "");
    int fd = dial();
    ask_stream(fd, "faro1:-:manifest:0:1:a\nforged");
    cr_assert(receive_answer(fd).type == WIRE_STREAM_FAILURE);
    serve_stop();
    cr_assert(logged("a?forged"));
    assert_prints("", "sed '/^faro: /d' log");
}

static uint64_t peak_rss_kib(void)
{
    assert_shell("awk '/VmHWM/ {print $2}' /proc/%d/status", server_pid);
    return strtoull(shell_out(), NULL, 10);
}

#define STALLED_BLOCKS 1000
#define STALLED_BLOCK_BYTES 12000

static void write_big_map(void)
{
    uint64_t offsets[STALLED_BLOCKS + 1];
    for (int i = 0; i <= STALLED_BLOCKS; i++)
        offsets[i] = i * STALLED_BLOCK_BYTES;
    write_map(1, 1, offsets, STALLED_BLOCKS);
}

/* Asks for more than the sockets hold, as small blocks or as one, and reads only the first byte. */
static int stall(bool batch)
{
    int fd = dial();
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){100000}, sizeof(int));
    ask_chunks(fd, open_fetch(fd, 1, 1, 0, STALLED_BLOCKS, batch), 0, batch ? 1 : STALLED_BLOCKS);
    cr_assert(TEMP_FAILURE_RETRY(recv(fd, &(char){0}, 1, MSG_PEEK)) == 1);
    return fd;
}

static void resume(int fd, bool batch)
{
    uint64_t size = STALLED_BLOCK_BYTES * (batch ? STALLED_BLOCKS : 1);
    for (int i = 0; i < (batch ? 1 : STALLED_BLOCKS); i++)
        assert_map_bytes(receive_answer(fd), 1, i * size, (i + 1) * size);
}

Test(serve_operation, stalled_clients_delay_nobody)
{
    enum {
        CLIENTS = 1000,
        STALLED = 100
    };
    struct rlimit limit;
    cr_assert(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    if (limit.rlim_max < 4 * CLIENTS)
        cr_skip_test("too few descriptors are allowed");
    limit.rlim_cur = limit.rlim_max;
    cr_assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    FOR_EACH_BACK_END(flags)
    {
        write_map(0, 0, small_map, 2);
        write_big_map();
        serve(flags, "");
        close(dial_registered());
        int fds[CLIENTS];
        for (int i = 0; i < CLIENTS; i++)
            fds[i] = i < STALLED ? stall(i % 10) : dial();
        for (int i = STALLED; i < CLIENTS; i++)
            assert_map_bytes(fetch_one(fds[i], 0, 1), 0, 10, 30);
        resume(fds[0], false);
        cr_assert(sanitized() || peak_rss_kib() < 64 * 1024);

        /* A block that has begun ends from its own file, or not at all. */
        cr_assert(link(spark_path("shuffle_0_1_0.data"), "old") == 0);
        write_map(1, 2, small_map, 2);
        resume(fds[1], true);
        cr_assert(truncate("old", 0) == 0);
        assert_closed(fds[2], "ends too soon");
        for (int i = 0; i < CLIENTS; i++)
            if (i != 2)
                close(fds[i]);
        serve_stop();
    }
}

Test(serve_operation, idle_connections_end)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, "--idle-timeout 1");
        int silent = dial(), halting = dial();
        send_hex(halting, "0000000000000015 00");
        cr_assert(receive_answer(silent).type == -1 && receive_answer(halting).type == -1);
        serve_stop();
        cr_assert(metric("timed_out_connections_total") >= 2);
    }
}

Test(serve_operation, sigterm_drains)
{
    FOR_EACH_BACK_END(flags)
    {
        write_big_map();
        serve(flags, "--drain-timeout 500");
        int idle = dial_registered(), opened = dial(), small = stall(false), large = stall(true);
        int64_t stream = open_fetch(opened, 1, 1, 0, 1, false);
        kill(server_pid, SIGTERM);
        assert_closed(idle, "draining");
        ask_chunks(opened, stream, 0, 1);
        assert_map_bytes(receive_answer(opened), 1, 0, STALLED_BLOCK_BYTES);
        resume(small, false);
        resume(large, true);
        cr_assert(serve_end(0) == 0 && logged("cut short: 0"));

        /* A client that never reads is ended by the time limit, or by a second signal. */
        bool by_time = strstr(flags, "sync");
        serve(flags, by_time ? "--drain-timeout 1" : "--drain-timeout 9999");
        close(dial_registered());
        large = stall(true);
        kill(server_pid, SIGTERM);
        AWAIT(logged("draining"));
        cr_assert(serve_end(by_time ? 0 : SIGINT) == 0 && !logged("cut short: 0"));
        assert_closed(large, "cut short");
    }
}

Test(serve_operation, registrations_survive_a_kill)
{
    FOR_EACH_BACK_END(flags)
    {
        write_map(0, 0, small_map, 2);
        assert_shell("mkdir root/gone");
        serve(flags, "--state state");
        int fd = dial_registered();
        assert_body(register_dirs(fd, "../2\n", (const char *[]){absolute("root/gone")}, 1), "");
        assert_refused("another server",
                       "faro serve --root root --listen 127.0.0.1:0 --state state");
        serve_end(SIGKILL);

        /* The sample is executor "1" of "golden", in "/d". */
        assert_prints("2\n",
                      "ls state | wc -l && rmdir root/gone && echo x > state/bad.executor && "
                      "cp \"$FARO_SOURCE\"/tests/data/state-v1/*.executor state");
        serve(flags, "--state state");
        assert_map_bytes(fetch_one(dial(), 0, 1), 0, 10, 30);
        cr_assert(logged("dropped executor '../2\\n'") && logged("bad.executor: it is damaged"));
        cr_assert(logged(".executor: '/d' is not beneath a --root") &&
                  metric("registrations") == 1);
        assert_prints("3\n", "ls state | wc -l");

        /* What cannot be saved is not acknowledged. */
        assert_shell("rm -r state");
        assert_failure(register_dirs(dial(), "3", (const char *[]){absolute("root/d0")}, 1),
                       WIRE_RPC_FAILURE, "state/");
        serve_stop();
    }
}

Test(serve_operation, refusals_at_the_start)
{
#define SERVE "faro serve --listen 127.0.0.1:0 "
    assert_refused("--root", SERVE);
    assert_refused("cannot open the root nowhere", SERVE "--root nowhere");
    assert_refused("did you mean --root", SERVE ".");
    assert_refused("give HOST:PORT", "faro serve --root . --listen 127.0.0.1");
    assert_refused("nowhere/metrics", SERVE "--root . --metrics nowhere/metrics");
    assert_refused("ulimit -n", "ulimit -n 64; " SERVE "--root .");
    assert_refused("there is room for", SERVE "--root . -S 64M --max-connections 100000");
}

Test(serve_operation, only_loopback_is_spared_the_warning)
{
    static const char *const hosts[] = {"127.0.0.1", "127.9.9.9", "::1",
                                        "0.0.0.0",   "::",        "192.0.2.1"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        struct addrinfo *parsed, hints = {.ai_flags = AI_NUMERICHOST};
        cr_assert(getaddrinfo(hosts[i], NULL, &hints, &parsed) == 0);
        cr_assert(address_is_loopback(parsed->ai_addr) == (i < 3), "%s", hosts[i]);
        freeaddrinfo(parsed);
    }
}
