/* The vectors are bytes that Spark's own encoders produced. */
#include "serve/peer.h"
#include "serve/transport/request.h"

static bool is(struct bytes bytes, const char *text)
{
    return bytes_equal(bytes, bytes_of_string(text));
}

static struct wire_request decoded(const char *hex)
{
    struct bytes frame = from_hex(hex);
    struct wire_request request;
    size_t size;
    assert_ok(request_measure(frame, &size));
    cr_assert(size == frame.size);
    for (size_t cut = 0; cut < size; cut++)
        cr_assert(request_decode((struct bytes){frame.data, cut}, &request) != FARO_OK);
    assert_ok(request_decode(frame, &request));
    return request;
}

static struct rpc decoded_rpc(const char *hex)
{
    struct bytes body = from_hex(hex);
    struct rpc rpc;
    for (size_t size = 0; size <= body.size + 1; size++)
        cr_assert(!rpc_decode((struct bytes){body.data, size}, &rpc) == (size == body.size));
    assert_ok(rpc_decode(body, &rpc));
    cr_assert(is(rpc.app, "a"));
    return rpc;
}

static bool is_block(struct block_id block, int shuffle, int map, unsigned begin, unsigned end)
{
    return block.kind == BLOCK_SHUFFLE && block.group == shuffle && block.item == map &&
           block.begin == begin && block.end == end;
}

Test(serve_request, frames)
{
    struct wire_request request = decoded("0000000000000015 00 0000000000000007 00000001");
    cr_assert(request.type == WIRE_CHUNK_REQUEST && request.id == 7 && request.chunk == 1);
    request = decoded("0000000000000017 03 0000000000000009 00000002 6869");
    cr_assert(request.type == WIRE_RPC_REQUEST && request.id == 9 && is(request.body, "hi"));
    cr_assert(is(decoded("0000000000000010 06 00000003375f31").body, "7_1"));
    cr_assert(is(decoded("000000000000000f 09 00000002 6869").body, "hi"));
    request = decoded("000000000000001e 0a 0000000000000009 000000016d 0000000000000002");
    cr_assert(request.id == 9 && request.upload_bytes == 2);
    request = decoded("0000000000000022 0b 0000000000000009 0000000161 00000002 00000000 00000004");
    cr_assert(request.type == WIRE_MERGED_META_REQUEST && request.id == 9);
}

Test(serve_request, writing)
{
    uint8_t data[64];
    struct wire_writer out = {data, sizeof data, 0};
    wire_begin_rpc(&out, WIRE_RPC_RESPONSE, 9);
    wire_put_bytes(&out, bytes_of_string("hi"));
    wire_end_rpc(&out, 0);
    size_t start = wire_begin_frame(&out, WIRE_CHUNK_SUCCESS);
    wire_put_i64(&out, 7);
    wire_put_i32(&out, 1);
    wire_end_frame(&out, start, 2);
    cr_assert(bytes_equal((struct bytes){data, out.size},
                          from_hex("0000000000000017 04 0000000000000009 00000002 6869"
                                   "0000000000000017 01 0000000000000007 00000001")));
}

Test(serve_request, calls)
{
    struct block_id blocks[2];
    struct rpc rpc = decoded_rpc("02 AE 00000001 000000022f64 00000040 000000016d");
    cr_assert(is(rpc.executor, "1") && rpc.subdirs == 64 && rpc.list.count == 1 &&
              is(wire_get_str(&rpc.list.items), "/d"));

    rpc = decoded_rpc(
        "09 AE 00000002 00000001 0000000000000003 00000001 00000002 00000004 00000006 00");
    rpc_list_blocks(&rpc, blocks);
    cr_assert(rpc.block_count == 2 && is_block(blocks[0], 2, 3, 4, 5) &&
              is_block(blocks[1], 2, 3, 6, 7));
    rpc = decoded_rpc(
        "09 AE 00000002 00000001 0000000000000003 00000001 00000002 00000004 00000006 01");
    rpc_list_blocks(&rpc, blocks);
    cr_assert(rpc.block_count == 1 && is_block(blocks[0], 2, 3, 4, 6));
    rpc = decoded_rpc("00 AE 00000001 0000000d 73687566666c655f325f335f34");
    rpc_list_blocks(&rpc, blocks);
    cr_assert(rpc.block_count == 1 && is_block(blocks[0], 2, 3, 4, 5));

    rpc = decoded_rpc("07 AE 00000001 0000000178");
    cr_assert(rpc.kind == RPC_REMOVE_BLOCKS && is(wire_get_str(&rpc.list.items), "x"));
    rpc = decoded_rpc("0a 0000000161 00000001 0000000131");
    cr_assert(rpc.kind == RPC_GET_LOCAL_DIRS && is(wire_get_str(&rpc.list.items), "1"));
    rpc =
        decoded_rpc("10 AE 00000002 0000000000000003 00000004 0000000000000005 000000054352433332");
    cr_assert(is_block(rpc.block, 2, 3, 4, 5) && rpc.checksum == 5 && is(rpc.algorithm, "CRC32"));

    static const char *const malformed[] = {
        "02 AE 00000000 00000040 000000016d",              /* no dirs */
        "02 AE 00000001 000000022f64 00000000 000000016d", /* no subdirectories */
        "07 AE ffffffff",
        "07 AE 7fffffff 0000000178",
        "09 AE 00000002 00000001 0000000000000003 00000000 00000000 00",
        "09 AE 00000002 00000001 0000000000000003 00000001 00000001 00000004 01",
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_fails(rpc_decode(from_hex(malformed[i]), &rpc), FARO_E_INPUT, "malformed");
}

static bool is_chunk(struct block_id block, int shuffle, int merge, int reduce, unsigned chunk)
{
    return block.kind == BLOCK_CHUNK && block.group == shuffle && block_merge(&block) == merge &&
           block_reduce(&block) == reduce && block.begin == chunk && block.end == chunk + 1;
}

/* These are written by hand, from the order of the fields in Spark's classes. */
Test(serve_request, calls_about_merging)
{
    struct rpc rpc =
        decoded_rpc("0c 0000000161 ffffffff 00000002 00000003 00000004 00000005 00000006");
    cr_assert(rpc.merge.attempt == -1 && rpc.merge.shuffle == 2 && rpc.merge.merge == 3 &&
              rpc.map == 4 && rpc.reduce == 5);
    cr_assert(decoded_rpc("0d 0000000161 00000001 00000002 00000003").merge.attempt == 1);
    cr_assert(decoded_rpc("13 0000000161 00000001 00000002 ffffffff").merge.merge == -1);

    struct block_id blocks[3];
    rpc = decoded_rpc("0f AE 00000002 00000003 00000002 00000004 00000005"
                      "00000002 00000002 00000000 00000001 00000001 00000007");
    rpc_list_blocks(&rpc, blocks);
    cr_assert(rpc.block_count == 3 && is(rpc.executor, "shuffle-push-merger") &&
              is_chunk(blocks[0], 2, 3, 4, 0) && is_chunk(blocks[1], 2, 3, 4, 1) &&
              is_chunk(blocks[2], 2, 3, 5, 7));

    static const char *const malformed[] = {
        "0c 0000000161 ffffffff 00000002 00000003 ffffffff 00000005 00000006",
        "0c 0000000161 ffffffff 00000002 00000003 00000004 ffffffff 00000006",
        "0d 0000000161 00000001 00000002 ffffffff",
        "13 0000000161 00000001 ffffffff 00000000",
        "0f AE 00000002 00000003 00000001 00000004 00000000 00000000",
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_fails(rpc_decode(from_hex(malformed[i]), &rpc), FARO_E_INPUT, "malformed");
    assert_fails(rpc_decode(from_hex("00 AE 00000002 00000007 7264645f335f34 00000014"
                                     "73687566666c654368756e6b5f315f325f335f34"),
                            &rpc),
                 FARO_E_INPUT, "both merged and other");
}

Test(serve_request, merge_settings)
{
    struct merge_settings settings;
    assert_ok(merge_settings_decode(bytes_of_string("a.Manager"), &settings));
    cr_assert(!settings.dir[0]);
    assert_ok(
        merge_settings_decode(bytes_of_string("M:{\"mergeDir\":\"merge_manager\"}}}"), &settings));
    cr_assert(!strcmp(settings.dir, "merge_manager") && settings.attempt == -1);
    assert_ok(merge_settings_decode(
        bytes_of_string("M:{\"attemptId\": \"7\", \"mergeDir\": \"merge_manager_7\"}"), &settings));
    cr_assert(!strcmp(settings.dir, "merge_manager_7") && settings.attempt == 7);
    static const char *const bad[] = {"M:",
                                      "M:{}",
                                      "M:{\"mergeDir\":\"merge_manager\"",
                                      "M:{\"mergeDir\":\"merge_manager/..\"}",
                                      "M:{\"mergeDir\":\"merge_manager\",\"attemptId\":\"1\"}",
                                      "M:{\"mergeDir\":\"merge_manager_1\",\"attemptId\":1}"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(merge_settings_decode(bytes_of_string(bad[i]), &settings), FARO_E_INPUT,
                     "as Spark does");
}

Test(serve_request, names)
{
    static const char *const good[] = {"shuffle_0_9223372036854775807_0.data", "rdd_3_4",
                                       "shuffle_1_2_0.index", "shuffle_1_2_0.checksum.CRC32C"};
    static const char *const bad[] = {"",
                                      "../rdd_3_4",
                                      "rdd_3_4/..",
                                      "shuffleChunk_1_2_3_0",
                                      "shuffle_1_2_0",
                                      "shuffle_1_2_3.data",
                                      "shuffle_1_2_0.data.x",
                                      "shuffle_1_2_0.checksum.",
                                      "shuffle_1_2_0.checksum./a",
                                      "shuffle_0_9223372036854775808_0.data"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_assert(is_block_file_name(bytes_of_string(good[i])), "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert(!is_block_file_name(bytes_of_string(bad[i])), "%s", bad[i]);

    struct wire_stream_id id;
    assert_ok(stream_id_decode(bytes_of_string("7_1"), &id));
    cr_assert(!id.is_range && id.stream == 7 && id.chunk == 1);
    assert_ok(stream_id_decode(bytes_of_string("faro1:5f:7.xxh3:10:5:a:b"), &id));
    cr_assert(id.is_range && is(id.dataset_id, "5f") && is(id.path, "a:b") && id.block.item == 7 &&
              id.block.group == 2 && id.block.begin == 10 && id.block.end == 15);
    static const char *const ids[] = {
        "", "7", "7_-1", "7_1_", "faro1:-:7.x:0:1:a", "faro1:-:manifest:0:1:"};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_fails(stream_id_decode(bytes_of_string(ids[i]), &id), FARO_E_INPUT, "not the id");
}
