/* The rules of push-based shuffle, and the files that it makes. */
#include <stdio.h>
#include <stdlib.h>

#include "serve/client/handshake.h"
#include "serve/push_model.h"
#include "serve/transport/openssl.h"

SANDBOX_SUITE(serve_push);

#define MERGED_FILES "find root -name 'shuffleMerged*' -printf '%%f\\n' | sort"

static const struct stage small = {2, 0, 4, 5000};

static bool merged_files_are(const char *names)
{
    return shell(MERGED_FILES) == 0 && strcmp(shell_out(), names) == 0;
}

static void assert_arrived(int fd, struct stage stage, int reduce, const int32_t *maps,
                           size_t count, int chunks)
{
    int found_chunks;
    struct map_list found = read_partition(fd, stage, reduce, &found_chunks);
    cr_assert(found.count == count && !memcmp(found.maps, maps, count * sizeof *maps));
    cr_assert(found_chunks == chunks, "%d chunks", found_chunks);
    free(found.maps);
}

Test(serve_push, blocks_are_merged_once_in_order_of_arrival)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        int fd = dial_pusher(), other = dial();
        struct stage fixed = {2, 0, 10, 10};
        cr_assert(push_one(fd, fixed, 5, 4) == 0 && push_one(other, fixed, 0, 4) == 0);
        cr_assert(push_one(other, (struct stage){2, 0, 99, 99}, 5, 4) == 0);
        assert_failure(call_meta(fd, fixed, 4), WIRE_RPC_FAILURE, "not finalized");
        assert_failure(open_chunks(fd, fixed, 4, 0, 1), WIRE_RPC_FAILURE, "not finalized");
        /* The bitmap is as Java's RoaringBitmap writes it. */
        assert_body(call_finalize(fd, fixed),
                    "0e 00000002 00000000 00000001 3a300000 01000000 0000 0100 10000000 0000 0500"
                    "00000001 00000004 00000001 0000000000000014");
        assert_arrived(other, fixed, 4, (int32_t[]){5, 0}, 2, 1);

        cr_assert(push_one(fd, fixed, 6, 4) == 1 && push_one(fd, fixed, 5, 3) == 1);
        assert_failure(call_finalize(fd, fixed), WIRE_RPC_FAILURE, "finalized already");
        assert_failure(call_meta(fd, fixed, 3), WIRE_RPC_FAILURE, "No such file");
        ask_chunks(fd, load_be64(open_chunks(fd, fixed, 4, 1, 1).body.data + 1), 0, 1);
        assert_failure(receive_answer(fd), WIRE_CHUNK_FAILURE,
                       "2_0_4_1: its partition has 1 chunks");

        struct stage unknown = {3, 0, 10, 10};
        cr_assert(finalize_and_check(fd, unknown, 1) == 0 && push_one(fd, unknown, 0, 0) == 1);
        serve_stop();
        cr_assert(metric("pushed_bytes_total") == 20 && metric("merged_bytes_total") == 20);
        cr_assert(metric("unmerged_blocks_total") == 3);
    }
}

Test(serve_push, a_higher_merge_id_replaces_a_lower)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        int fd = dial_pusher();
        struct stage runs[4];
        for (int i = 0; i < 4; i++)
            runs[i] = (struct stage){1, i, 128 * KIB, 128 * KIB};
        cr_assert(push_map(fd, runs[0], 0, 4) == 0 && push_one(fd, runs[1], 1, 0) == 0);
        cr_assert(push_one(fd, runs[0], 2, 0) == 3);
        assert_failure(call_finalize(fd, runs[0]), WIRE_RPC_FAILURE, "stale");
        cr_assert(finalize_and_check(fd, runs[1], 4) == 1);
        cr_assert(push_one(fd, runs[2], 1, 1) == 0 && push_one(fd, runs[1], 2, 0) == 3);
        assert_failure(call_meta(fd, runs[1], 0), WIRE_RPC_FAILURE, "stale");
        assert_failure(open_chunks(fd, runs[1], 0, 0, 1), WIRE_RPC_FAILURE, "stale");
        assert_failure(open_chunks(fd, runs[1], 1, 0, 1), WIRE_RPC_FAILURE, "stale");
        AWAIT(merged_files_are("shuffleMerged_a_1_2_1.data\n"));
        cr_assert(finalize_and_check(fd, runs[3], 4) == 0);
        AWAIT(merged_files_are(""));
        serve_stop();
    }
}

Test(serve_push, a_higher_attempt_replaces_a_lower)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        push_attempt = 1;
        int fd = dial_pusher();
        cr_assert(push_map(fd, small, 0, 3) == 0 && finalize_and_check(fd, small, 3) == 3);
        cr_assert(push_map(fd, (struct stage){7, 0, 128 * KIB, 128 * KIB}, 0, 3) == 0);
        write_text("root/d0/merge_manager_1/other", "kept");
        push_attempt = 2;
        cr_assert(push_one(fd, small, 0, 0) == 4);
        assert_body(register_pusher(fd, "1", 0), "");
        cr_assert(push_one(fd, small, 1, 0) == 0);

        push_attempt = 1;
        assert_body(register_pusher(fd, "late", 0), "");
        cr_assert(push_one(fd, small, 2, 0) == 4);
        assert_failure(call_finalize(fd, small), WIRE_RPC_FAILURE, "at attempt 2, not 1");
        send_removal(fd, small.shuffle, -1);
        push_attempt = 2;
        cr_assert(finalize_and_check(fd, small, 3) == 1);
        AWAIT(shell("find root/*/merge_manager_1 -type f") == 0 &&
              !strcmp(shell_out(), "root/d0/merge_manager_1/other\n"));
        serve_stop();
    }
}

Test(serve_push, removal_takes_only_that_shuffle)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        int fd = dial_pusher();
        struct stage done = {1, 3, 4, 99}, open = {11, 0, 128 * KIB, 128 * KIB},
                     kept = {12, 1, 4, 99};
        cr_assert(push_map(fd, done, 0, 5) + push_map(fd, open, 0, 5) + push_map(fd, kept, 0, 1) ==
                  0);
        cr_assert(finalize_and_check(fd, done, 5) == 5 && finalize_and_check(fd, kept, 1) == 1);
        write_text("root/d0/blocks/x", "");
        assert_shell("mkdir -p root/d0/merge_manager/00; "
                     "touch root/d0/merge_manager/00/shuffleMerged_a_1_1_3_0.data");
        send_removal(fd, done.shuffle, -1);
        send_removal(fd, open.shuffle, 0);
        send_removal(fd, kept.shuffle, 0);
        cr_assert(push_one(fd, done, 1, 0) == 1 && push_one(fd, open, 1, 0) == 1);
        assert_failure(call_meta(fd, done, 0), WIRE_RPC_FAILURE, "is removed");
        /* The last is of an application named "a_1". */
        AWAIT(merged_files_are("shuffleMerged_a_12_1_0.data\nshuffleMerged_a_12_1_0.index\n"
                               "shuffleMerged_a_12_1_0.meta\nshuffleMerged_a_1_1_3_0.data\n"));
        assert_arrived(fd, kept, 0, (int32_t[]){0}, 1, 1);
        serve_stop();
    }
}

Test(serve_push, a_chunk_ends_with_the_block_that_brings_it_to_2_mib)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        int fd = dial_pusher();
        const int32_t maps[] = {4, 3, 2, 1, 0};
        static const struct {
            size_t bytes, blocks;
            int chunks;
        } cases[] = {{MIB, 4, 2}, {MIB, 5, 3}, {MIB - 1, 3, 1}, {MIB - 1, 4, 2}, {3 * MIB, 2, 2}};
        for (int i = 0; i < (int)COUNT_OF(cases); i++) {
            struct stage stage = {i, 0, cases[i].bytes, cases[i].bytes};
            for (size_t block = 0; block < cases[i].blocks; block++)
                cr_assert(push_one(fd, stage, maps[block], i) == 0);
            cr_assert(call_finalize(fd, stage).type == WIRE_RPC_RESPONSE);
            assert_arrived(fd, stage, i, maps, cases[i].blocks, cases[i].chunks);
        }
        serve_stop();
    }
}

static void push_maps(int fd, struct stage stage, int reduce, int first, int step, int count)
{
    for (int done = 0, size; done < count; done += size) {
        uint8_t frames[64 * KIB];
        struct wire_writer out = {frames, sizeof frames, 0};
        size = MIN(count - done, 500);
        for (int i = done; i < done + size; i++)
            wire_put_bytes(&out, push_frame(stage, first + i * step, reduce));
        send_bytes(fd, frames, out.size);
        int codes = 0;
        for (int i = done; i < done + size; i++)
            codes |= receive_code(fd, stage, first + i * step, reduce);
        cr_assert(codes == 0);
    }
}

Test(serve_push, bitmaps_of_every_form)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        int fd = dial_pusher();
        struct stage tiny = {0, 0, 4, 12};
        push_maps(fd, tiny, 0, 0, 1, 4096);
        push_maps(fd, tiny, 1, 3, 2, 4097);
        push_maps(fd, tiny, 2, 0, 1, 70000);
        /* Its meta file and the report are both too long for one piece. */
        for (int high = 0; high < 20; high++)
            push_maps(fd, tiny, 3, (2 * high + 1) << 16, 15, 4000);
        cr_assert(push_one(fd, tiny, (1 << 24) - 1, 3) == 0 && push_one(fd, tiny, 1 << 24, 3) == 2);
        cr_assert(finalize_and_check(fd, tiny, 4) == 4096 + 4097 + 70000 + 80001);
        cr_assert(
            logged("shufflePush_0_0_16777216_3 is left unmerged: its map is beyond the limit"));
        serve_stop();
    }
}

Test(serve_push, a_broken_push_leaves_no_trace)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        int fd = dial_pusher(), broken = dial(), slow = dial(), late = dial();
        struct stage stage = {0, 0, 300000, 400000};
        send_bytes(broken, push_frame(stage, 0, 0).data, 200000);
        send_bytes(slow, push_frame(stage, 1, 0).data, 200000);
        send_bytes(late, push_frame(stage, 2, 0).data, 200000);
        cr_assert(push_one(fd, stage, 3, 0) == 0);
        close(broken);
        struct bytes frame = push_frame(stage, 1, 0);
        send_bytes(slow, frame.data + 200000, frame.size - 200000);
        cr_assert(receive_code(slow, stage, 1, 0) == 0 && push_one(fd, stage, 0, 0) == 0);
        cr_assert(finalize_and_check(fd, stage, 1) == 3);
        frame = push_frame(stage, 2, 0);
        send_bytes(late, frame.data + 200000, frame.size - 200000);
        cr_assert(receive_code(late, stage, 2, 0) == 1);
        assert_arrived(fd, stage, 0, (int32_t[]){3, 1, 0}, 3, 1);

        frame = push_frame(stage = (struct stage){1, 0, 20, 20}, 0, 0);
        for (size_t i = 0; i < frame.size; i++)
            send_bytes(fd, frame.data + i, 1);
        cr_assert(receive_code(fd, stage, 0, 0) == 0 && finalize_and_check(fd, stage, 1) == 1);
        serve_stop();
    }
}

Test(serve_push, many_connections_push_the_same_blocks_at_once)
{
    enum {
        CONNECTIONS = 48,
        MAPS = 32,
        REDUCES = 20
    };
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS "-S 64M");
        int fd = dial_pusher(), fds[CONNECTIONS];
        struct stage stage = {0, 0, 4, 20000};
        for (int i = 0; i < CONNECTIONS; i++)
            fds[i] = dial();
        for (int reduce = 0; reduce < REDUCES; reduce++) {
            for (int i = 0; i < CONNECTIONS; i++) {
                struct bytes frame = push_frame(stage, i % MAPS, reduce);
                send_bytes(fds[i], frame.data, frame.size);
            }
        }
        /* This races with the last of them: just those that were accepted must be there. */
        struct merge_report report = parse_report(call_finalize(fd, stage), stage, REDUCES);
        bool accepted[REDUCES][MAPS] = {0};
        size_t count = 0;
        for (int i = 0; i < CONNECTIONS; i++) {
            for (int reduce = 0; reduce < REDUCES; reduce++) {
                int code = receive_code(fds[i], stage, i % MAPS, reduce);
                cr_assert(code == 0 || code == 1);
                count += !code && !accepted[reduce][i % MAPS];
                accepted[reduce][i % MAPS] |= !code;
            }
            close(fds[i]);
        }
        cr_assert(report.block_count == count && count > 0);
        for (int reduce = 0; reduce < REDUCES; reduce++)
            for (size_t i = 0; i < report.lists[reduce].count; i++)
                cr_assert(accepted[reduce][report.lists[reduce].maps[i]]);
        check_report(fd, stage, &report);
        report_free(&report);
        serve_stop();
    }
}

static struct answer call_merger_dirs(int fd)
{
    put_strings(rpc_begin(RPC_GET_LOCAL_DIRS, NULL), (const char *[]){"shuffle-push-merger"}, 1);
    return rpc_call(fd);
}

Test(serve_push, the_first_registration_fixes_the_dirs_until_they_are_gone)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS "--state state");
        int fd = dial();
        assert_failure(call_finalize(fd, small), WIRE_RPC_FAILURE, "has registered merge dir");
        assert_body(register_pusher(fd, "1", 0), "");
        assert_body(register_pusher(fd, "2", 1), "");
        assert_failure(register_pusher(fd, "shuffle-push-merger", 2), WIRE_RPC_FAILURE, "be named");
        serve_end(SIGKILL);
        serve(flags, PUSH_FLAGS "--state state");
        struct wire_reader reply = {.rest = call_merger_dirs(fd = dial()).body};
        wire_get_bytes(&reply, 1 + 4 + 4 + strlen("shuffle-push-merger") + 4 + 4);
        cr_assert(wire_get_i32(&reply) == LOCAL_DIRS);
        for (int i = 0; i < LOCAL_DIRS; i++) {
            char dir[32];
            sprintf(dir, "root/d%d/merge_manager", i);
            cr_assert(bytes_equal(wire_get_str(&reply), bytes_of_string(absolute(dir))));
        }
        cr_assert(push_map(fd, small, 0, 3) == 0);
        assert_shell("rm -r root/d?/*");
        AWAIT(call_merger_dirs(fd).type == WIRE_RPC_FAILURE);
        assert_body(register_pusher(fd, "3", 0), "");
        cr_assert(push_map(fd, small, 1, 3) == 0 && finalize_and_check(fd, small, 3) == 3);
        serve_stop();
    }
}

static void assert_cannot_push(int fd, const char *app, const char *dir, const char *manager,
                               const char *words)
{
    struct wire_writer *out = rpc_begin(RPC_REGISTER, NULL);
    out->size -= 5;
    wire_put_str(out, bytes_of_string(app));
    wire_put_str(out, bytes_of_string("1"));
    put_strings(out, (const char *[]){absolute(dir)}, 1);
    wire_put_i32(out, 64);
    wire_put_str(out, bytes_of_string(manager));
    assert_body(rpc_call(fd), "");
    cr_assert(logged(words), "%s", read_file("log", NULL));
}

Test(serve_push, nothing_is_written_outside_the_merge_dirs)
{
    const char *plain = "M:{\"mergeDir\":\"merge_manager\"}";
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS);
        int fd = dial();
        assert_shell("mkdir outside merge_manager root/x root/x/blocks; echo kept > outside/file; "
                     "ln -s ../../outside root/x/merge_manager");
        assert_cannot_push(fd, "a", "root", plain, "is not beneath a --root");
        assert_cannot_push(fd, "a", "root/x/blocks", plain, "without following a symbolic link");
        assert_cannot_push(fd, "a", "root/d0", "M:{\"mergeDir\":\"../outside\"}", "as Spark does");
        assert_cannot_push(fd, "../a", "root/d0", plain, "with no '/'");
        assert_failure(call_finalize(fd, small), WIRE_RPC_FAILURE, "has registered merge dir");

        assert_body(register_pusher(fd, "1", 0), "");
        for (int reduce = 0; reduce < 3; reduce++) {
            const char *links[] = {"ln outside/file $f", "ln -s $PWD/outside/file $f",
                                   "rmdir ${f%/*}; ln -s $PWD/outside ${f%/*}"};
            assert_shell("f=%s; mkdir ${f%%/*}; %s", merged_path(small, reduce, "data"),
                         links[reduce]);
        }
        cr_assert(push_map(fd, small, 0, 3) == 0 && finalize_and_check(fd, small, 3) <= 2);
        assert_arrived(fd, small, 0, (int32_t[]){0}, 1, 1);
        assert_prints("kept\n", "cat outside/*; ls merge_manager");
        serve_stop();
    }
}

Test(serve_push, a_message_in_the_wrong_place_or_without_the_option_is_refused)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, "");
        int fd = dial_pusher();
        struct bytes frame = push_frame(small, 0, 0);
        send_bytes(fd, frame.data, frame.size);
        assert_failure(receive_answer(fd), WIRE_RPC_FAILURE, "with --push");
        send_removal(fd, 0, 0);
        assert_failure(call_finalize(fd, small), WIRE_RPC_FAILURE, "with --push");
        assert_failure(call_meta(fd, small, 0), WIRE_RPC_FAILURE, "with --push");
        assert_failure(open_chunks(fd, small, 0, 0, 1), WIRE_RPC_FAILURE, "with --push");
        serve_stop();

        serve(flags, PUSH_FLAGS);
        fd = dial_pusher();
        assert_failure(rpc_call_hex(fd, "13 0000000161 ffffffff 00000002 00000000"),
                       WIRE_RPC_FAILURE, "does not belong");
        assert_failure(call_finalize(fd, (struct stage){.shuffle = -1}), WIRE_RPC_FAILURE,
                       "malformed");
        send_hex(fd, "000000000000001e 0a 0000000000000009 000000016d 0000000000000002 6869");
        assert_failure(receive_answer(fd), WIRE_RPC_FAILURE, "uploading blocks is not supported");
        cr_assert(push_one(fd, (struct stage){2, 0, 0, 0}, 0, 0) == 2);
        cr_assert(push_one(fd, (struct stage){2, 0, 16 * MIB + 1, 16 * MIB + 1}, 0, 0) == 2);
        cr_assert(logged("it is empty") && logged("beyond the limit of 16"));
        cr_assert(push_one(fd, small, 0, 0) == 0 && finalize_and_check(fd, small, 1) == 1);
        serve_stop();
    }
}

static int dial_as(const char *app)
{
    struct security security = {.secret = bytes_of_string("the secret of the cluster")};
    struct transport transport = {.fd = dial()};
    assert_ok(handshake_run(&(struct handshake){&security, NULL, app, 120000}, &transport));
    return transport.fd;
}

Test(serve_push, another_application_can_do_nothing_to_a_shuffle)
{
    assert_ok(openssl_load());
    FOR_EACH_BACK_END(flags)
    {
        write_text("secret", "the secret of the cluster");
        serve(flags, PUSH_FLAGS "--secret-file secret");
        int own = dial_as("a"), other = dial_as("b");
        assert_body(register_pusher(own, "1", 0), "");
        cr_assert(push_map(own, small, 0, 2) == 0);
        struct bytes frame = push_frame(small, 1, 0);
        send_bytes(other, frame.data, frame.size);
        assert_failure(receive_answer(other), WIRE_RPC_FAILURE, "'b'");
        send_removal(other, small.shuffle, -1);
        assert_failure(call_finalize(other, small), WIRE_RPC_FAILURE, "'b'");
        cr_assert(finalize_and_check(own, small, 2) == 2);
        assert_failure(call_meta(other, small, 0), WIRE_RPC_FAILURE, "'b'");
        assert_failure(open_chunks(other, small, 0, 0, 1), WIRE_RPC_FAILURE, "'b'");
        assert_failure(open_chunks(other, small, 1, 0, 1), WIRE_RPC_FAILURE, "'b'");
        assert_failure(call_merger_dirs(other), WIRE_RPC_FAILURE, "'b'");
        serve_stop();
    }
}
