/*
 * What the server decodes: frames, their RPCs and their stream ids. All that is accepted lies
 * within its frame and its limits, and a frame that is written out again is the same frame.
 */
#include <stdlib.h>

#include "dataset/map_format.h"
#include "fuzz/fuzz.h"
#include "serve/transport/request.h"

/* With no slack, as these decoders are promised none. */
static struct bytes exact_copy(struct bytes bytes)
{
    uint8_t *copy = malloc(MAX(bytes.size, 1));
    require(copy);
    return (struct bytes){memcpy(copy, bytes.data, bytes.size), bytes.size};
}

static bool is_within(struct bytes part, struct bytes whole)
{
    return !part.size ||
           (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

static void check_blocks(const struct rpc *rpc)
{
    require(rpc->block_count <= REQUEST_LIST_MAX);
    struct block_id *blocks = malloc(MAX(rpc->block_count * sizeof *blocks, 1));
    require(blocks);
    memset(blocks, 0xff, rpc->block_count * sizeof *blocks);
    rpc_list_blocks(rpc, blocks);
    for (size_t i = 0; i < rpc->block_count; i++)
        require(rpc->merged ? blocks[i].kind == BLOCK_CHUNK
                            : blocks[i].kind == BLOCK_SHUFFLE || blocks[i].kind == BLOCK_RDD);
    free(blocks);
}

static void check_manager(struct bytes manager)
{
    struct merge_settings settings;
    if (merge_settings_decode(manager, &settings) != FARO_OK)
        return;
    require(settings.attempt >= MERGE_UNSPECIFIED);
    require(!settings.dir[strspn(settings.dir, "merge_manager_0123456789")]);
}

static void check_merged_name(struct bytes name)
{
    struct merge_id id;
    if (merged_name_decode(name, "a", true, &id) || merged_name_decode(name, "a", false, &id))
        require(id.shuffle >= 0 && id.merge >= 0 && !memchr(name.data, '/', name.size));
}

static void check_rpc(struct bytes body)
{
    struct rpc rpc;
    if (rpc_decode(body, &rpc) != FARO_OK)
        return;
    require(is_within(rpc.app, body) && rpc.app.size <= REQUEST_NAME_BYTES_MAX);
    require(is_within(rpc.executor, body) && rpc.executor.size <= REQUEST_NAME_BYTES_MAX);
    for (uint32_t i = 0; i < rpc.list.count; i++) {
        struct wire_reader *items = &rpc.list.items, before = *items;
        struct bytes name = wire_get_str(items);
        require(!items->bad && is_within(name, before.rest) && is_within(name, body));
        if (is_block_file_name(name))
            require(!memchr(name.data, '/', name.size) && !memchr(name.data, '\0', name.size));
    }
    require_ok(rpc_decode(body, &rpc));
    if (rpc.kind == RPC_OPEN_BLOCKS || rpc.kind == RPC_FETCH_BLOCKS || rpc.kind == RPC_FETCH_CHUNKS)
        check_blocks(&rpc);
    if (rpc.kind == RPC_PUSH || rpc.kind == RPC_FINALIZE)
        require(rpc.merge.shuffle >= 0 && rpc.merge.merge >= 0 && rpc.map >= 0 && rpc.reduce >= 0);
    require(is_within(rpc.manager, body));
    check_manager(rpc.manager);
    if (rpc.kind == RPC_REGISTER)
        require(rpc.subdirs && rpc.subdirs <= REQUEST_SUBDIRS_MAX);
    require(rpc_decode((struct bytes){body.data, body.size - 1}, &rpc) != FARO_OK);
}

static void check_stream_id(struct bytes text)
{
    struct wire_stream_id id;
    if (stream_id_decode(text, &id) != FARO_OK || !id.is_range)
        return;
    require(is_within(id.dataset_id, text) && is_within(id.path, text));
    require(id.block.begin <= id.block.end && id.block.item >= 0);
    require(id.block.kind == BLOCK_MANIFEST || (unsigned)id.block.group < MAP_FILES);
}

static void check_rewritten(const struct wire_request *request, struct bytes frame)
{
    static uint8_t data[FUZZ_INPUT_BYTES];
    struct wire_writer writer = {data, sizeof data, 0};
    wire_begin_frame(&writer, request->type);
    if (request->type == WIRE_CHUNK_REQUEST || request->type == WIRE_RPC_REQUEST)
        wire_put_i64(&writer, request->id);
    if (request->type == WIRE_CHUNK_REQUEST)
        wire_put_i32(&writer, request->chunk);
    else
        wire_put_str(&writer, request->body);
    wire_end_frame(&writer, 0, 0);
    /* Like Spark, the server goes by the frame for an RPC's size. */
    if (request->type == WIRE_RPC_REQUEST)
        memcpy(data + WIRE_LENGTH_BYTES + 9, frame.data + WIRE_LENGTH_BYTES + 9, sizeof(int32_t));
    require(bytes_equal((struct bytes){data, writer.size}, frame));
}

static bool check_frame(struct bytes frame)
{
    struct wire_request request;
    if (request_decode(frame, &request) != FARO_OK)
        return false;
    require(is_within(request.body, frame));
    if (request.type == WIRE_CHUNK_REQUEST || request.type == WIRE_RPC_REQUEST ||
        request.type == WIRE_STREAM_REQUEST)
        check_rewritten(&request, frame);
    if (request.type == WIRE_RPC_REQUEST || request.type == WIRE_UPLOAD ||
        request.type == WIRE_ONE_WAY)
        check_rpc(request.body);
    if (request.type == WIRE_STREAM_REQUEST)
        check_stream_id(request.body);
    return true;
}

void fuzz_wire(struct bytes input)
{
    /* Bare as well, since a mutation seldom keeps a frame's lengths right. */
    struct bytes whole = exact_copy(input);
    check_rpc(whole);
    check_stream_id(whole);
    check_manager(whole);
    check_merged_name(whole);
    input = whole;
    for (size_t size; request_measure(input, &size) == FARO_OK && size && size <= input.size;) {
        require(size <= REQUEST_FRAME_BYTES_MAX);
        struct bytes frame = exact_copy(fuzz_take(&input, size));
        bool sound = check_frame(frame);
        fuzz_free(frame);
        if (!sound)
            break;
    }
    fuzz_free(whole);
}
