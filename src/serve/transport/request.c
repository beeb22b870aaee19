#include "serve/transport/request.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "dataset/map_format.h"
#include "format/json.h"

faro_status request_measure(struct bytes input, size_t *size)
{
    *size = 0;
    if (input.size < WIRE_LENGTH_BYTES)
        return FARO_OK;
    uint64_t length = load_be64(input.data);
    if (input.data[0] == 0x16 && input.data[1] == 0x03)
        return fail(FARO_E_INPUT, "it speaks TLS, and this server has no {tls-cert}");
    if (length <= WIRE_LENGTH_BYTES || input.data[0])
        return fail(FARO_E_INPUT, "this is not the protocol of Spark's shuffle service");
    if (length > REQUEST_FRAME_BYTES_MAX)
        return fail(FARO_E_LIMIT, "a frame of %" PRIu64 " bytes is beyond the limit of %s", length,
                    size_text(REQUEST_FRAME_BYTES_MAX).text);
    *size = length;
    return FARO_OK;
}

static struct block_id get_bitmaps_id(struct wire_reader *reader)
{
    int32_t shuffle = wire_get_i32(reader);
    int32_t merge = wire_get_i32(reader);
    return merged_block(BLOCK_BITMAPS, shuffle, merge, wire_get_i32(reader));
}

faro_status request_decode(struct bytes frame, struct wire_request *request)
{
    struct wire_reader reader = {.rest = frame};
    wire_get_i64(&reader);
    *request = (struct wire_request){.type = wire_get_u8(&reader)};
    switch (request->type) {
    case WIRE_CHUNK_REQUEST:
        request->id = wire_get_i64(&reader);
        request->chunk = wire_get_i32(&reader);
        break;
    case WIRE_RPC_REQUEST:
        request->id = wire_get_i64(&reader);
        request->body = wire_get_str(&reader);
        break;
    case WIRE_STREAM_REQUEST:
    case WIRE_ONE_WAY:
        request->body = wire_get_str(&reader);
        break;
    case WIRE_UPLOAD:
        request->id = wire_get_i64(&reader);
        request->body = wire_get_str(&reader);
        request->upload_bytes = wire_get_i64(&reader);
        reader.bad |= request->upload_bytes > INT64_MAX;
        break;
    case WIRE_MERGED_META_REQUEST:
        request->id = wire_get_i64(&reader);
        request->body = wire_get_str(&reader);
        request->block = get_bitmaps_id(&reader);
        break;
    default:
        return fail(FARO_E_INPUT, "a frame of type %u is not a request", request->type);
    }
    if (!wire_read_whole(&reader))
        return fail(FARO_E_INPUT, "a frame of type %u is malformed", request->type);
    if (request->type == WIRE_STREAM_REQUEST && request->body.size > WIRE_STREAM_ID_BYTES_MAX)
        return fail(FARO_E_LIMIT, "a stream's id is beyond the limit of %d bytes",
                    WIRE_STREAM_ID_BYTES_MAX);
    return FARO_OK;
}

/* Names are parsed with a wire_reader too, so that one check at the end finds any error. */

static bool take(struct wire_reader *text, const char *word)
{
    size_t size = strlen(word);
    if (text->bad || text->rest.size < size || memcmp(text->rest.data, word, size) != 0)
        return false;
    wire_get_bytes(text, size);
    return true;
}

static void expect(struct wire_reader *text, const char *word)
{
    if (!take(text, word))
        text->bad = true;
}

static struct bytes take_span(struct wire_reader *text, const char *alphabet)
{
    size_t size = 0;
    while (size < text->rest.size && text->rest.data[size] &&
           strchr(alphabet, text->rest.data[size]))
        size++;
    text->bad |= !size;
    return wire_get_bytes(text, size);
}

static int64_t take_number(struct wire_reader *text, int64_t most)
{
    struct bytes digits = take_span(text, "0123456789");
    int64_t value = 0;
    for (size_t i = 0; i < digits.size && !text->bad; i++) {
        int digit = digits.data[i] - '0';
        if (value > (most - digit) / 10)
            text->bad = true;
        else
            value = value * 10 + digit;
    }
    return value;
}

static int32_t take_field(struct wire_reader *text)
{
    expect(text, "_");
    return take_number(text, INT32_MAX);
}

static struct block_id take_chunk_id(struct wire_reader *text)
{
    int32_t shuffle = take_field(text);
    int32_t merge = take_field(text);
    struct block_id block = merged_block(BLOCK_CHUNK, shuffle, merge, take_field(text));
    block.begin = take_field(text);
    block.end = block.begin + 1;
    return block;
}

static struct block_id take_block_id(struct wire_reader *text)
{
    if (take(text, "shuffleChunk"))
        return take_chunk_id(text);
    struct block_id block = {.kind = take(text, "rdd_") ? BLOCK_RDD : BLOCK_SHUFFLE};
    if (block.kind == BLOCK_SHUFFLE)
        expect(text, "shuffle_");
    block.group = take_number(text, INT32_MAX);
    expect(text, "_");
    block.item = take_number(text, INT64_MAX);
    if (block.kind == BLOCK_SHUFFLE) {
        block.begin = take_field(text);
        block.end = block.begin + 1;
    }
    return block;
}

bool is_block_file_name(struct bytes name)
{
    struct wire_reader text = {.rest = name};
    struct block_id block = take_block_id(&text);
    if (block.kind == BLOCK_SHUFFLE && !take(&text, ".data") && !take(&text, ".index")) {
        expect(&text, ".checksum.");
        take_span(&text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    }
    return wire_read_whole(&text) && block.kind != BLOCK_CHUNK && !block.begin &&
           name.size <= NAME_MAX;
}

bool merged_name_decode(struct bytes name, const char *prefix, bool of_partition,
                        struct merge_id *id)
{
    struct wire_reader text = {.rest = name};
    expect(&text, prefix);
    id->shuffle = take_field(&text);
    id->merge = take_field(&text);
    if (of_partition) {
        take_field(&text);
        text.bad |= !take(&text, ".data") && !take(&text, ".index") && !take(&text, ".meta");
    }
    return wire_read_whole(&text);
}

/* Spark names the directory after the attempt, so that no two attempts share a file. */
static bool take_merge_settings(struct field dir, struct field attempt,
                                struct merge_settings *settings)
{
    strcpy(settings->dir, "merge_manager");
    if (attempt.type != FIELD_MISSING) {
        struct wire_reader text = {.rest = attempt.raw};
        expect(&text, "\"");
        settings->attempt = take_number(&text, INT32_MAX);
        expect(&text, "\"");
        if (!wire_read_whole(&text))
            return false;
        snprintf(settings->dir, sizeof settings->dir, "merge_manager_%d", settings->attempt);
    }
    return dir.type == FIELD_STRING &&
           bytes_equal((struct bytes){dir.raw.data + 1, dir.raw.size - 2},
                       bytes_of_string(settings->dir));
}

faro_status merge_settings_decode(struct bytes manager, struct merge_settings *settings)
{
    *settings = (struct merge_settings){.attempt = MERGE_UNSPECIFIED};
    const uint8_t *colon = manager.size ? memchr(manager.data, ':', manager.size) : NULL;
    if (!colon)
        return FARO_OK;
    take_front(&manager, colon + 1 - manager.data);
    uint8_t padded[REQUEST_MANAGER_BYTES_MAX + SLACK_BYTES] = {0};
    memcpy(padded, manager.data, MIN(manager.size, REQUEST_MANAGER_BYTES_MAX));
    /* Spark sends two stray braces after the object. It is not nested, so the first ends it. */
    const uint8_t *brace = memchr(padded, '}', sizeof padded);
    struct bytes json = {padded, brace ? brace + 1 - padded : 0};
    struct json_step steps[] = {{bytes_of_string("mergeDir"), SIZE_MAX},
                                {bytes_of_string("attemptId"), SIZE_MAX}};
    struct field found[2];
    if (!brace || json_find(json, (struct json_path[]){{&steps[0], 1}, {&steps[1], 1}}, 2, found) ||
        !take_merge_settings(found[0], found[1], settings))
        return fail(FARO_E_INPUT, "%s does not name a merge directory as Spark does",
                    quoted_text(manager).text);
    return FARO_OK;
}

static void take_range(struct wire_reader *text, struct wire_stream_id *id)
{
    struct block_id *block = &id->block;
    if (!take(text, "-"))
        id->dataset_id = take_span(text, "0123456789abcdef");
    expect(text, ":");
    block->kind = take(text, "manifest") ? BLOCK_MANIFEST : BLOCK_MEMBER;
    if (block->kind == BLOCK_MEMBER) {
        block->item = take_number(text, UINT32_MAX);
        while (block->group < MAP_FILES && !take(text, map_file_suffix(block->group)))
            block->group++;
        text->bad |= block->group == MAP_FILES;
    }
    expect(text, ":");
    block->begin = take_number(text, INT64_MAX);
    expect(text, ":");
    block->end = block->begin + take_number(text, INT64_MAX);
    expect(text, ":");
    id->path = wire_get_bytes(text, text->rest.size);
    text->bad |= !id->path.size;
}

faro_status stream_id_decode(struct bytes bytes, struct wire_stream_id *id)
{
    struct wire_reader text = {.rest = bytes};
    *id = (struct wire_stream_id){.is_range = take(&text, WIRE_RANGE_PREFIX)};
    if (id->is_range) {
        take_range(&text, id);
    } else {
        id->stream = take_number(&text, INT64_MAX);
        expect(&text, "_");
        id->chunk = take_number(&text, INT32_MAX);
    }
    if (!wire_read_whole(&text))
        return fail(FARO_E_INPUT, "%s is not the id of a stream", quoted_text(bytes).text);
    return FARO_OK;
}

static faro_status check_count(uint64_t count, unsigned most, const char *things)
{
    if (count > most)
        return fail(FARO_E_LIMIT, "%" PRIu64 " %s are beyond the limit of %u", count, things, most);
    return FARO_OK;
}

static faro_status get_list(struct wire_reader *reader, unsigned most, const char *things,
                            struct string_list *list)
{
    list->count = wire_get_count(reader, sizeof(int32_t));
    list->items = *reader;
    TRY(check_count(list->count, most, things));
    for (uint32_t i = 0; i < list->count; i++)
        wire_get_str(reader);
    return FARO_OK;
}

static faro_status get_registration(struct wire_reader *reader, struct rpc *rpc)
{
    TRY(get_list(reader, REQUEST_DIRS_MAX, "local dirs", &rpc->list));
    rpc->subdirs = wire_get_i32(reader);
    rpc->manager = wire_get_str(reader);
    reader->bad |= !rpc->list.count || !rpc->subdirs;
    return check_count(rpc->subdirs, REQUEST_SUBDIRS_MAX, "subdirectories");
}

static faro_status get_block_ids(struct wire_reader *reader, struct rpc *rpc)
{
    TRY(get_list(reader, REQUEST_LIST_MAX, "blocks", &rpc->list));
    rpc->block_count = rpc->list.count;
    struct wire_reader ids = rpc->list.items;
    for (uint32_t i = 0; i < rpc->list.count && !reader->bad; i++) {
        struct bytes id = wire_get_str(&ids);
        struct wire_reader text = {.rest = id};
        bool merged = take_block_id(&text).kind == BLOCK_CHUNK;
        if (!wire_read_whole(&text))
            return fail(FARO_E_INPUT, "%s is not the id of a shuffle block or a cached block",
                        quoted_text(id).text);
        if (i && merged != rpc->merged)
            return fail(FARO_E_INPUT, "one request cannot open both merged and other blocks");
        rpc->merged = merged;
    }
    return FARO_OK;
}

static faro_status get_fetch(struct wire_reader *reader, struct rpc *rpc)
{
    rpc->block.group = wire_get_i32(reader);
    uint32_t maps = wire_get_count(reader, sizeof(int64_t));
    rpc->maps.rest = wire_get_bytes(reader, maps * sizeof(int64_t));
    bool as_many = wire_get_count(reader, sizeof(int32_t)) == maps, all_pairs = true;
    rpc->reduces = *reader;
    uint64_t reduces = 0;
    for (uint32_t i = 0; i < maps; i++) {
        uint32_t count = wire_get_count(reader, sizeof(int32_t));
        wire_get_bytes(reader, count * sizeof(int32_t));
        all_pairs &= count == 2;
        reduces += count;
    }
    rpc->batch = wire_get_u8(reader);
    reader->bad |= !as_many || (rpc->batch && !all_pairs);
    rpc->block_count = rpc->batch ? maps : reduces;
    return check_count(rpc->block_count, REQUEST_LIST_MAX, "blocks");
}

static faro_status get_chunks(struct wire_reader *reader, struct rpc *rpc)
{
    rpc->merged = true;
    rpc->merge.shuffle = wire_get_i32(reader);
    rpc->merge.merge = wire_get_i32(reader);
    uint32_t reduces = wire_get_count(reader, sizeof(int32_t));
    rpc->reduces.rest = wire_get_bytes(reader, reduces * sizeof(int32_t));
    bool as_many = wire_get_count(reader, sizeof(int32_t)) == reduces;
    rpc->chunks = *reader;
    uint64_t chunks = 0;
    for (uint32_t i = 0; i < reduces; i++) {
        uint32_t count = wire_get_count(reader, sizeof(int32_t));
        wire_get_bytes(reader, count * sizeof(int32_t));
        chunks += count;
    }
    reader->bad |= !as_many;
    rpc->block_count = chunks;
    return check_count(chunks, REQUEST_LIST_MAX, "blocks");
}

static faro_status get_merge(struct wire_reader *reader, struct rpc *rpc)
{
    struct merge_id *id = &rpc->merge;
    id->attempt = wire_get_i32(reader);
    id->shuffle = wire_get_i32(reader);
    id->merge = wire_get_i32(reader);
    if (rpc->kind == RPC_PUSH) {
        rpc->map = wire_get_i32(reader);
        rpc->reduce = wire_get_i32(reader);
        wire_get_i32(reader);
    }
    reader->bad |= id->shuffle < 0 || rpc->map < 0 || rpc->reduce < 0 ||
                   id->merge < (rpc->kind == RPC_REMOVE_MERGE ? MERGE_UNSPECIFIED : 0);
    return FARO_OK;
}

/* A negative number becomes a huge one, which the check against the index then refuses. */
static uint64_t get_partition(struct wire_reader *reader)
{
    return (uint32_t)wire_get_i32(reader);
}

static faro_status get_diagnosis(struct wire_reader *reader, struct rpc *rpc)
{
    rpc->block.group = wire_get_i32(reader);
    rpc->block.item = wire_get_i64(reader);
    rpc->block.begin = get_partition(reader);
    rpc->block.end = rpc->block.begin + 1;
    rpc->checksum = wire_get_i64(reader);
    rpc->algorithm = wire_get_str(reader);
    return FARO_OK;
}

static faro_status get_names(struct wire_reader *reader, struct rpc *rpc)
{
    return get_list(reader, REQUEST_LIST_MAX, "names", &rpc->list);
}

static faro_status refuse(unsigned kind)
{
    if (kind == RPC_SASL || kind == RPC_KEY_EXCHANGE)
        return fail(FARO_E_ARGUMENT, "this server expects no authentication now: either it has no "
                                     "{secret-file}, or that is done");
    if (kind == RPC_UPLOAD_BLOCK || kind == RPC_UPLOAD_STREAM)
        return fail(FARO_E_ARGUMENT, "uploading blocks is not supported");
    return fail(FARO_E_ARGUMENT, "RPC %u is not supported", kind);
}

faro_status rpc_decode(struct bytes body, struct rpc *rpc)
{
    static faro_status (*const getters[])(struct wire_reader *, struct rpc *) = {
        [RPC_OPEN_BLOCKS] = get_block_ids,
        [RPC_REGISTER] = get_registration,
        [RPC_REMOVE_BLOCKS] = get_names,
        [RPC_FETCH_BLOCKS] = get_fetch,
        [RPC_GET_LOCAL_DIRS] = get_names,
        [RPC_DIAGNOSE] = get_diagnosis,
        [RPC_PUSH] = get_merge,
        [RPC_FINALIZE] = get_merge,
        [RPC_FETCH_CHUNKS] = get_chunks,
        [RPC_REMOVE_MERGE] = get_merge,
    };
    struct wire_reader reader = {.rest = body};
    *rpc = (struct rpc){.kind = wire_get_u8(&reader)};
    if (rpc->kind >= COUNT_OF(getters) || !getters[rpc->kind])
        return refuse(rpc->kind);
    rpc->app = wire_get_str(&reader);
    if (rpc->kind != RPC_GET_LOCAL_DIRS && getters[rpc->kind] != get_merge)
        rpc->executor = wire_get_str(&reader);
    TRY(check_count(MAX(rpc->app.size, rpc->executor.size), REQUEST_NAME_BYTES_MAX,
                    "bytes in an id"));
    TRY(getters[rpc->kind](&reader, rpc));
    if (!wire_read_whole(&reader))
        return fail(FARO_E_INPUT, "RPC %u is malformed", rpc->kind);
    if (rpc->merged)
        rpc->executor = bytes_of_string(WIRE_MERGER);
    return FARO_OK;
}

static void list_chunks(const struct rpc *rpc, struct block_id *blocks)
{
    struct wire_reader reduces = rpc->reduces, chunks = rpc->chunks;
    while (reduces.rest.size) {
        struct block_id block =
            merged_block(BLOCK_CHUNK, rpc->merge.shuffle, rpc->merge.merge, wire_get_i32(&reduces));
        for (int32_t left = wire_get_i32(&chunks); left; left--) {
            block.begin = get_partition(&chunks);
            block.end = block.begin + 1;
            *blocks++ = block;
        }
    }
}

void rpc_list_blocks(const struct rpc *rpc, struct block_id *blocks)
{
    if (rpc->kind == RPC_FETCH_CHUNKS)
        list_chunks(rpc, blocks);
    struct wire_reader ids = rpc->list.items, maps = rpc->maps, reduces = rpc->reduces;
    for (uint32_t i = 0; i < rpc->list.count; i++)
        *blocks++ = take_block_id(&(struct wire_reader){.rest = wire_get_str(&ids)});
    while (maps.rest.size) {
        struct block_id block = {BLOCK_SHUFFLE, rpc->block.group, .item = wire_get_i64(&maps)};
        for (int32_t left = wire_get_i32(&reduces); left; left -= rpc->batch ? 2 : 1) {
            block.begin = get_partition(&reduces);
            block.end = rpc->batch ? get_partition(&reduces) : block.begin + 1;
            *blocks++ = block;
        }
    }
}
