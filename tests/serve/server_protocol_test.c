#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "serve/peer.h"

SANDBOX_SUITE(serve_protocol);

#define MAPS 12
#define PARTITIONS 30

static void drop_from_page_cache(void)
{
    assert_shell("find root -type f -print0 | xargs -0 sync && find root -type f -print0 | "
                 "xargs -0 -I{} dd if={} iflag=nocache count=0 status=none");
}

Test(serve_protocol, every_way_to_fetch)
{
    static const uint64_t sizes[] = {0, 1, 100, 4096, 16384, 16385, 32768, 32769, 9000, 70000};
    static uint64_t offsets[MAPS][PARTITIONS + 1];
    uint64_t seed = 5, total = 0;
    for (int map = 0; map < MAPS; total += offsets[map++][PARTITIONS])
        for (int i = 0; i < PARTITIONS && map != 3; i++)
            offsets[map][i + 1] = offsets[map][i] + sizes[random_below(&seed, COUNT_OF(sizes))] +
                                  (map == 5 && i == 5 ? 3 * MIB : 0);
    FOR_EACH_BACK_END(flags)
    {
        cr_assert_str_eq(spark_path("shuffle_0_0_0.index"), "root/d2/3a/shuffle_0_0_0.index");
        cr_assert_str_eq(spark_path("shuffle_0_1_0.data"), "root/d0/07/shuffle_0_1_0.data");
        for (int map = 0; map < MAPS; map++)
            write_map(map, map, offsets[map], PARTITIONS);
        drop_from_page_cache();
        serve(flags, "--root root/d1 --root root/d2");
        int fd = dial_registered();
        /* A narrow window cuts replies at every kind of place. */
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){150000}, sizeof(int));
        int64_t chunks = open_fetch(fd, 0, MAPS, 0, PARTITIONS, false);
        int64_t streams = open_fetch(fd, 0, MAPS, 0, PARTITIONS, false);
        int64_t batches = open_fetch(fd, 0, MAPS, 0, PARTITIONS, true);
        ask_chunks(fd, chunks, 0, MAPS * PARTITIONS);
        ask_chunks(fd, batches, 0, MAPS);
        for (int i = 0; i < MAPS * PARTITIONS; i++)
            ask_stream(fd, "%" PRId64 "_%d", streams, i);
        shutdown(fd, SHUT_WR);

        for (int way = 0; way < 3; way++)
            for (int i = 0, step = way == 1 ? PARTITIONS : 1; i < MAPS * PARTITIONS; i += step) {
                struct answer answer = receive_answer(fd);
                const uint64_t *at = &offsets[i / PARTITIONS][i % PARTITIONS];
                assert_map_bytes(answer, i / PARTITIONS, at[0], at[step]);
                cr_assert(way == 2
                              ? answer.type == WIRE_STREAM_RESPONSE
                              : answer.id == (way ? batches : chunks) && answer.chunk == i / step);
            }
        cr_assert(receive_answer(fd).type == -1);
        serve_stop();
        cr_assert(metric("sent_bytes_total") == 3 * total && !metric("failed_requests_total"));
        cr_assert(metric("zero_copy_bytes_total") > total && metric("batch_fetches_total") == 1);
        cr_assert(metric("chunk_requests_total") == MAPS * PARTITIONS + MAPS);
        cr_assert(metric("stream_requests_total") == MAPS * PARTITIONS);
        cr_assert(metric("registrations") == 1 && metric("connections") == 0);
        assert_prints("", "sed -E '/^(# HELP faro_\\w+ .+|# TYPE faro_\\w+ "
                          "(counter|gauge)|faro_\\w+ [0-9]+)$/d' metrics");
    }
}

static struct answer diagnose(int fd, int64_t map, int64_t checksum, const char *algorithm)
{
    struct wire_writer *out = rpc_begin(RPC_DIAGNOSE, "1");
    wire_put_i32(out, 0);
    wire_put_i64(out, map);
    wire_put_i32(out, 1);
    wire_put_i64(out, checksum);
    wire_put_str(out, bytes_of_string(algorithm));
    return rpc_call(fd);
}

static void check_diagnosis(int fd)
{
    static const struct {
        const char *name;
        uint32_t of_hello;
    } sums[] = {{"ADLER32", 0x062c0215}, {"CRC32", 0x3610a686}, {"CRC32C", 0x9a71bb4c}};
    write_index(8, (uint64_t[]){0, 2, 7}, 2);
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        char name[64];
        uint8_t stored[16] = {0};
        write_text(spark_path("shuffle_0_8_0.data"), "..hello");
        assert_body(diagnose(fd, 8, 0, sums[i].name), "11 02");
        sprintf(name, "shuffle_0_8_0.checksum.%s", sums[i].name);
        store_be64(stored + 8, sums[i].of_hello);
        write_file(spark_path(name), stored, sizeof stored);
        assert_body(diagnose(fd, 8, sums[i].of_hello, sums[i].name), "11 03");
        assert_body(diagnose(fd, 8, 5, sums[i].name), "11 01");
        write_text(spark_path("shuffle_0_8_0.data"), "..jello");
        assert_body(diagnose(fd, 8, 5, sums[i].name), "11 00");
    }
    assert_body(diagnose(fd, 8, 5, "../MD5"), "11 04");
}

static void check_local_dirs(int fd)
{
    const char *dirs[] = {absolute("root/d1"), absolute("root/d0/"), absolute("root/d2")};
    assert_body(register_dirs(fd, "2", dirs + 2, 1), "");
    assert_body(register_dirs(fd, "2", dirs, 2), "");
    assert_body(register_dirs(fd, "3", dirs + 2, 1), "");
    uint8_t data[4 * PATH_MAX];
    struct wire_writer expected = {data, sizeof data, 0};
    wire_put_bytes(&expected,
                   from_hex("0b 00000002 0000000132 0000000133 00000002 00000002 00000001"));
    put_strings(&expected, dirs, 3);
    struct answer answer = rpc_call_hex(fd, "0a 0000000161 00000002 0000000132 0000000133");
    cr_assert(bytes_equal(answer.body, (struct bytes){data, expected.size}));
    assert_failure(rpc_call_hex(fd, "0a 0000000161 00000001 0000000139"), WIRE_RPC_FAILURE,
                   "executor '9' of 'a' is not registered");
}

static void check_open_and_remove(int fd)
{
    write_map(1, 1, (uint64_t[]){0, 10, 30}, 2);
    write_text(spark_path("rdd_4_2"), "cached");
    put_strings(rpc_begin(RPC_OPEN_BLOCKS, "1"), (const char *[]){"shuffle_0_1_1", "rdd_4_2"}, 2);
    assert_body(rpc_call(fd), "03 0000000000000001 00000002");
    ask_chunks(fd, 1, 0, 2);
    assert_map_bytes(receive_answer(fd), 1, 10, 30);
    cr_assert_str_eq((const char *)receive_answer(fd).body.data, "cached");
    put_strings(rpc_begin(RPC_OPEN_BLOCKS, "1"), (const char *[]){"shuffle_0_1_0_2"}, 1);
    assert_failure(rpc_call(fd), WIRE_RPC_FAILURE, "not the id");

    const char *names[] = {"shuffle_0_1_0.data", "shuffle_0_1_0.index", "rdd_4_2", "rdd_4_3"};
    put_strings(rpc_begin(RPC_REMOVE_BLOCKS, "1"), names, COUNT_OF(names));
    assert_body(rpc_call(fd), "08 00000003");
    assert_prints("", "find root -type f");
    assert_failure(fetch_one(fd, 1, 1), WIRE_CHUNK_FAILURE, "No such file");
}

static void check_unsupported(int fd)
{
    assert_failure(rpc_call_hex(fd, "ea 0000000161 00000000"), WIRE_RPC_FAILURE, "authentication");
    assert_failure(rpc_call_hex(fd, "fb 0000000161"), WIRE_RPC_FAILURE, "authentication");
    assert_failure(rpc_call_hex(fd, "0d 0000000161"), WIRE_RPC_FAILURE, "push-based");
    assert_failure(rpc_call_hex(fd, "05 0000000161"), WIRE_RPC_FAILURE, "RPC 5 is not supported");
    assert_failure(rpc_call_hex(fd, ""), WIRE_RPC_FAILURE, "malformed");
    struct bytes frames =
        from_hex("000000000000000f 09 00000002 6869"
                 "000000000000001e 0a 0000000000000009 000000016d 0000000000000002 6869"
                 "0000000000000022 0b 0000000000000009 0000000161 00000002 00000000 00000004");
    for (size_t i = 0; i < frames.size; i++)
        send_bytes(fd, frames.data + i, 1);
    assert_failure(receive_answer(fd), WIRE_RPC_FAILURE, "uploading blocks is not");
    assert_failure(receive_answer(fd), WIRE_RPC_FAILURE, "push-based");
    cr_assert(logged("expects no authentication") && logged("push-based shuffle is off"));
}

Test(serve_protocol, every_call)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, "");
        int fd = dial_registered();
        check_unsupported(fd);
        check_open_and_remove(fd);
        check_local_dirs(fd);
        check_diagnosis(fd);
        serve_stop();
        cr_assert(metric("removed_files_total") == 3);
    }
}

Test(serve_protocol, failures_leave_the_connection_open)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, "");
        int fd = dial();
        assert_failure(fetch_one(fd, 0, 0), WIRE_CHUNK_FAILURE, "not registered");
        fd = dial_registered();
        write_map(0, 0, (uint64_t[]){0, 10, 30}, 2);
        write_index(1, (uint64_t[]){0, 10, 30}, 2);
        write_map(2, 2, (uint64_t[]){0, 40, 30}, 2);
        write_map(3, 3, (uint64_t[]){0, 10, 20}, 2);
        write_index(3, (uint64_t[]){0, 10, 30}, 2);
        write_text(spark_path("shuffle_0_4_0.index"), "short");
        write_map(6, 6, (uint64_t[]){0, 10, 30}, 2);

        int64_t stream = open_fetch(fd, 0, 7, 0, 1, false);
        ask_chunks(fd, stream, 1, 1);
        assert_failure(receive_answer(fd), WIRE_CHUNK_FAILURE, "out of order");
        ask_chunks(fd, stream, 0, 8);
        assert_map_bytes(receive_answer(fd), 0, 0, 10);
        static const char *const causes[] = {"1_0.data: No such", "index is damaged",
                                             "has 20 bytes", "index is damaged",
                                             "5_0.index: No such"};
        for (size_t i = 0; i < COUNT_OF(causes); i++)
            assert_failure(receive_answer(fd), WIRE_CHUNK_FAILURE, causes[i]);
        assert_map_bytes(receive_answer(fd), 6, 0, 10);
        assert_failure(receive_answer(fd), WIRE_CHUNK_FAILURE, "is not open");

        assert_failure(fetch_one(fd, 0, 2), WIRE_CHUNK_FAILURE, "has 2 partitions");
        assert_failure(fetch_one(fd, 0, -1), WIRE_CHUNK_FAILURE, "has 2 partitions");
        ask_chunks(fd, open_fetch(fd, 0, 1, 2, 1, true), 0, 1);
        assert_failure(receive_answer(fd), WIRE_CHUNK_FAILURE, "has 2 partitions");
        ask_stream(fd, "%s", "");
        assert_failure(receive_answer(fd), WIRE_STREAM_FAILURE, "not the id");
        ask_stream(fd, "%" PRId64 "_0", open_fetch(fd, 5, 1, 0, 1, false));
        assert_failure(receive_answer(fd), WIRE_STREAM_FAILURE, "No such file");
        assert_map_bytes(fetch_one(fd, 0, 1), 0, 10, 30);
        serve_stop();
    }
}

Test(serve_protocol, block_over_2_gib)
{
    const uint64_t size = 2 * GIB + 12345;
    FOR_EACH_BACK_END(flags)
    {
        write_index(0, (uint64_t[]){0, 3, 3 + size, 6 + size}, 3);
        int file = open(spark_path("shuffle_0_0_0.data"), O_WRONLY | O_CREAT, 0600);
        cr_assert(pwrite(file, "...<", 4, 0) == 4 && pwrite(file, ">end", 4, 2 + size) == 4);
        serve(flags, "");
        int fd = dial_registered();
        assert_failure(fetch_one(fd, 0, 1), WIRE_CHUNK_FAILURE, "too large for a chunk");
        cr_assert_str_eq((const char *)fetch_one(fd, 0, 2).body.data, "end");

        ask_stream(fd, "%" PRId64 "_0", open_fetch(fd, 0, 1, 1, 2, false));
        char first, last;
        cr_assert(receive_answer(fd).size == size && receive_bytes(fd, &first, 1) && first == '<');
        static char discarded[MIB];
        for (ssize_t left = size - 2, got; left; left -= got) {
            got = TEMP_FAILURE_RETRY(recv(fd, discarded, MIN(left, (ssize_t)MIB), MSG_TRUNC));
            cr_assert(got > 0);
            if (left / (32 * MIB) != (left - got) / (32 * MIB)) /* spare the page cache */
                posix_fadvise(file, PAGE_BYTES, size - left, POSIX_FADV_DONTNEED);
        }
        cr_assert(receive_bytes(fd, &last, 1) && last == '>');
        cr_assert_str_eq((const char *)fetch_one(fd, 0, 2).body.data, "end");
        serve_stop();
        close(file);
    }
}

Test(serve_protocol, caches_follow_the_files)
{
    static uint64_t many[10001]; /* an index that is too large to keep in memory */
    for (size_t i = 0; i < COUNT_OF(many); i++)
        many[i] = 3 * i;
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, "");
        int fd = dial_registered();
        for (int salt = 0; salt < 6; salt++) {
            uint64_t cut = 10 + salt / 2;
            write_map(0, salt, (uint64_t[]){0, cut, 90000}, 2);
            assert_map_bytes(fetch_one(fd, 0, 0), salt, 0, cut);
            assert_map_bytes(fetch_one(fd, 0, 1), salt, cut, 90000);
        }
        /* Requests that waited in the socket share checks, but later ones must not. */
        int64_t stream = open_fetch(fd, 0, 1, 0, 1, false);
        write_map(1, 7, many, 1000);
        ask_chunks(fd, open_fetch(fd, 1, 1, 0, 1000, false), 0, 1000);
        for (int i = 0; i < 1000; i++)
            assert_map_bytes(receive_answer(fd), 7, many[i], many[i + 1]);
        assert_map_bytes(fetch_one(dial(), 0, 0), 5, 0, 12);
        write_map(0, 8, many, 2);
        ask_chunks(fd, stream, 0, 1);
        assert_map_bytes(receive_answer(fd), 8, 0, 3);

        write_map(0, 9, many, COUNT_OF(many) - 1);
        assert_map_bytes(fetch_one(fd, 0, 9999), 9, 29997, 30000);
        cr_assert(truncate(spark_path("shuffle_0_0_0.data"), 5) == 0);
        assert_failure(fetch_one(fd, 0, 0), WIRE_CHUNK_FAILURE, "has 5 bytes");
        cr_assert(unlink(spark_path("shuffle_0_0_0.data")) == 0);
        assert_failure(fetch_one(fd, 0, 0), WIRE_CHUNK_FAILURE, "No such file");

        /* With no request to notice it, the space still comes back, and the registration goes. */
        write_map(1, 1, many, 2);
        assert_map_bytes(fetch_one(fd, 1, 1), 1, 3, 6);
        assert_shell("ls -l /proc/%d/fd | grep shuffle_0_1 && rm -r root/*", server_pid);
        AWAIT(logged("dropped executor '1' of 'a'"));
        AWAIT(shell("ls -l /proc/%d/fd | grep shuffle_", server_pid) && !*shell_out());
        assert_failure(fetch_one(fd, 1, 1), WIRE_CHUNK_FAILURE, "not registered");
        serve_stop();
    }
}

static struct answer read_range(int fd, const char *id, const char *range, const char *path)
{
    ask_stream(fd, "faro1:%s:%s:%s", id, range, path);
    return receive_answer(fd);
}

Test(serve_protocol, dataset_ranges)
{
    FOR_EACH_BACK_END(flags)
    {
        assert_shell("seq 9 | faro partition -n 1 --files -o root/set");
        assert_shell(
            "sed -n 's/.*\"id\": \"\\(.*\\)\",/\\1/p' root/set/_manifest.json | tr -d '\\n'");
        char id[64];
        snprintf(id, sizeof id, "%s", shell_out());
        serve(flags, "");
        int fd = dial();
        cr_assert_str_eq((const char *)read_range(fd, "-", "manifest:0:1", "set").body.data, "{");
        struct answer answer = read_range(fd, id, "0.data:14:100", absolute("root/set"));
        cr_assert_str_eq((const char *)answer.body.data, "8\n9\n");
        answer = read_range(fd, id, "0.data:100:100", "set");
        cr_assert(answer.type == WIRE_STREAM_RESPONSE && !answer.size);
        assert_failure(read_range(fd, id, "1.data:0:1", "set"), WIRE_STREAM_FAILURE,
                       "no such file");
        assert_failure(read_range(fd, id, "0.index:0:1", "set"), WIRE_STREAM_FAILURE,
                       "no such file");
        assert_failure(read_range(fd, "-", "0.data:0:1", "d0"), WIRE_STREAM_FAILURE,
                       "not a dataset");

        assert_shell(
            "mv root/set root/old && seq 9 | tac | faro partition -n 1 --files -o root/set");
        assert_failure(read_range(fd, id, "0.data:0:2", "set"), WIRE_STREAM_FAILURE, WIRE_CHANGED);
        cr_assert_str_eq((const char *)read_range(fd, "-", "0.data:0:2", "set").body.data, "9\n");
        cr_assert_str_eq((const char *)read_range(fd, id, "0.data:0:2", "old").body.data, "1\n");
        serve_stop();
    }
}

Test(serve_protocol, confinement)
{
    FOR_EACH_BACK_END(flags)
    {
        assert_shell(
            "mkdir outside root-not && echo secret > outside/file && ln -s ../outside root/link && "
            "seq 9 | faro partition -n 1 -o outside/set && "
            "seq 9 | faro partition -n 1 -o root/spread -o outside/half && "
            "seq 9 | faro partition -n 1 --files -o root/set && "
            "ln -sf ../../outside/file root/set/part-00000");
        serve(flags, "");
        int fd = dial_registered();
        static const char *const dirs[][2] = {
            {"outside", "not beneath"},     {"root-not", "not beneath"},
            {"root/../outside", "'..'"},    {"root/d0/../../outside", "'..'"},
            {"root/link", "symbolic link"}, {"root/link/set", "symbolic link"}};
        for (size_t i = 0; i < COUNT_OF(dirs); i++) {
            const char *both[] = {absolute("root/d0"), absolute(dirs[i][0])};
            assert_failure(register_dirs(fd, "1", both, 2), WIRE_RPC_FAILURE, dirs[i][1]);
        }
        assert_failure(register_dirs(fd, "1", (const char *[]){"root/d0"}, 1), WIRE_RPC_FAILURE,
                       "absolute");

        const char *paths[] = {absolute("outside/set"), "../outside/set", "link/set", "spread",
                               "set"};
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            cr_assert(read_range(fd, "-", "0.data:0:9", paths[i]).type == WIRE_STREAM_FAILURE);

        /* Links and a FIFO that appear after registration: as a file, and as a subdirectory. */
        for (int map = 0; map < 3; map++)
            write_index(map, (uint64_t[]){0, 7}, 1);
        cr_assert(symlink(absolute("outside/file"), spark_path("shuffle_0_0_0.data")) == 0);
        assert_shell("d=$(dirname %s) && rmdir $d && ln -s ../../outside $d && "
                     "cp outside/file outside/shuffle_0_1_0.data && cat $d/shuffle_0_1_0.data",
                     spark_path("shuffle_0_1_0.data"));
        cr_assert(mkfifo(spark_path("shuffle_0_2_0.data"), 0600) == 0);
        assert_failure(fetch_one(fd, 0, 0), WIRE_CHUNK_FAILURE, "cannot open");
        assert_failure(fetch_one(fd, 1, 0), WIRE_CHUNK_FAILURE, "cannot open");
        assert_failure(fetch_one(fd, 2, 0), WIRE_CHUNK_FAILURE, "not a regular file");

        write_text(spark_path("notes"), "mine");
        const char *names[] = {"notes", "../../../outside/file", absolute("outside/file"),
                               "shuffle_0_1_0.data", "shuffle_0_0_0.data"};
        put_strings(rpc_begin(RPC_REMOVE_BLOCKS, "1"), names, COUNT_OF(names));
        assert_body(rpc_call(fd), "08 00000001"); /* the link itself */
        assert_prints("secret\nsecret\nmine", "cat outside/file outside/shuffle* %s",
                      spark_path("notes"));
        serve_stop();
    }
}
