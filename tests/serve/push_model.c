#include "serve/push_model.h"

#include <stdio.h>
#include <stdlib.h>

/* Criterion reports each assertion that passes, which is too slow for each block. */
#define check(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("%s", #condition);                                                      \
    } while (0)

#define CHUNK_BYTES (2 * MIB)

int32_t push_attempt = -1;

static uint8_t scratch[20 * MIB];

static const char *merge_dir_name(void)
{
    static char name[32];
    snprintf(name, sizeof name, push_attempt < 0 ? "merge_manager" : "merge_manager_%d",
             push_attempt);
    return name;
}

struct answer register_pusher(int fd, const char *executor, int first)
{
    char text[128], attempt[32] = "";
    assert_shell("mkdir -p root/d{0,1,2}/{blocks,%s}", merge_dir_name());
    struct wire_writer *out = rpc_begin(RPC_REGISTER, executor);
    wire_put_i32(out, LOCAL_DIRS);
    for (int i = 0; i < LOCAL_DIRS; i++) {
        snprintf(text, sizeof text, "root/d%d/blocks", (first + i) % LOCAL_DIRS);
        wire_put_str(out, bytes_of_string(absolute(text)));
    }
    wire_put_i32(out, 64);
    if (push_attempt >= 0)
        snprintf(attempt, sizeof attempt, ",\"attemptId\":\"%d\"", push_attempt);
    snprintf(text, sizeof text, "SortShuffleManager:{\"mergeDir\":\"%s\"%s}}}", merge_dir_name(),
             attempt);
    wire_put_str(out, bytes_of_string(text));
    return rpc_call(fd);
}

int dial_pusher(void)
{
    int fd = dial();
    assert_body(register_pusher(fd, "1", 0), "");
    return fd;
}

const char *merged_path(struct stage stage, int reduce, const char *suffix)
{
    static char path[256];
    char name[96];
    snprintf(name, sizeof name, "shuffleMerged_a_%d_%d_%d.%s", stage.shuffle, stage.merge, reduce,
             suffix);
    int64_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = (int32_t)(uint32_t)(31 * hash + *at);
    hash = hash == INT32_MIN ? 0 : llabs(hash);
    snprintf(path, sizeof path, "root/d%d/%s/%02x/%s", (int)(hash % LOCAL_DIRS), merge_dir_name(),
             (int)(hash / LOCAL_DIRS % 64), name);
    return path;
}

static uint64_t block_seed(struct stage stage, int map, int reduce)
{
    uint64_t seed = (uint64_t)map << 32 | reduce;
    seed = random_next(&seed) + ((uint64_t)stage.shuffle << 32 | stage.merge) + push_attempt;
    return random_next(&seed);
}

size_t block_size(struct stage stage, int map, int reduce)
{
    return stage.least_bytes +
           block_seed(stage, map, reduce) % (stage.most_bytes - stage.least_bytes + 1);
}

/* A block begins with its map. It may overwrite 8 bytes more. */
static void make_block(struct stage stage, int map, int reduce, uint8_t *to)
{
    uint64_t seed = block_seed(stage, map, reduce);
    for (size_t at = 0, size = block_size(stage, map, reduce); at < size; at += 8)
        store_le64(to + at, seed * (at + 1));
    store_be32(to, map);
}

static void put_merge(struct wire_writer *out, int32_t shuffle, int32_t merge)
{
    wire_put_i32(out, push_attempt);
    wire_put_i32(out, shuffle);
    wire_put_i32(out, merge);
}

static void put_push(struct wire_writer *out, struct stage stage, int map, int reduce)
{
    size_t size = block_size(stage, map, reduce), start = wire_begin_frame(out, WIRE_UPLOAD);
    wire_put_i64(out, (int64_t)map << 32 | reduce);
    wire_put_i32(out, 30);
    wire_put_u8(out, 12);
    wire_put_str(out, bytes_of_string("a"));
    put_merge(out, stage.shuffle, stage.merge);
    wire_put_i32(out, map);
    wire_put_i32(out, reduce);
    wire_put_i32(out, 0);
    wire_put_i64(out, size);
    wire_end_frame(out, start, 0);
    check(out->size + size + 8 <= out->capacity);
    make_block(stage, map, reduce, out->data + out->size);
    out->size += size;
}

struct bytes push_frame(struct stage stage, int map, int reduce)
{
    struct wire_writer out = {scratch, sizeof scratch, 0};
    put_push(&out, stage, map, reduce);
    return (struct bytes){out.data, out.size};
}

/* Any frame that begins with a request's id. The body is the rest, with a NUL after it. */
static struct answer receive_frame(int fd)
{
    static uint8_t frame[MIB];
    struct answer closed = {.type = -1, .body = bytes_of_string("")};
    if (!receive_bytes(fd, frame, 21))
        return closed;
    size_t size = load_be64(frame);
    check(size >= 21 && size < sizeof frame);
    if (!receive_bytes(fd, frame + 21, size - 21))
        return closed;
    frame[size] = 0;
    return (struct answer){frame[8], load_be64(frame + 9), load_be32(frame + 17),
                           .body = {frame + 21, size - 21}};
}

int receive_code(int fd, struct stage stage, int map, int reduce)
{
    struct answer answer = receive_frame(fd);
    if (answer.type == -1)
        return -1;
    if (answer.type != WIRE_RPC_RESPONSE)
        cr_assert_fail("%s", answer.body.data);
    struct wire_reader reader = {.rest = answer.body};
    check(answer.id == ((int64_t)map << 32 | reduce) && wire_get_u8(&reader) == 18);
    int code = wire_get_u8(&reader);
    char id[64] = "";
    if (code)
        sprintf(id, "shufflePush_%d_%d_%d_%d", stage.shuffle, stage.merge, map, reduce);
    check(bytes_equal(wire_get_str(&reader), bytes_of_string(id)) && wire_read_whole(&reader));
    return code;
}

int push_one(int fd, struct stage stage, int map, int reduce)
{
    struct bytes frame = push_frame(stage, map, reduce);
    send_bytes(fd, frame.data, frame.size);
    return receive_code(fd, stage, map, reduce);
}

int push_map(int fd, struct stage stage, int map, int reduces)
{
    struct wire_writer out = {scratch, sizeof scratch, 0};
    int refused = 0;
    for (int reduce = 0; reduce < reduces; reduce++)
        put_push(&out, stage, map, reduce);
    send_bytes(fd, out.data, out.size);
    for (int reduce = 0; reduce < reduces; reduce++)
        refused += receive_code(fd, stage, map, reduce) != 0;
    return refused;
}

static void list_add(struct map_list *list, int32_t map)
{
    if (!(list->count & (list->count - 1)))
        list->maps = realloc(list->maps, MAX(2 * list->count, 1) * sizeof *list->maps);
    check(list->maps);
    list->maps[list->count++] = map;
}

static uint32_t get_le(struct wire_reader *reader, size_t size)
{
    struct bytes field = wire_get_bytes(reader, size);
    uint32_t value = 0;
    check(!reader->bad);
    while (size--)
        value = value << 8 | field.data[size];
    return value;
}

/* From the format's specification, a bit at a time. */
static struct map_list get_bitmap(struct wire_reader *reader)
{
    struct map_list list = {0};
    const uint8_t *start = reader->rest.data;
    check(get_le(reader, 4) == 12346);
    size_t containers = get_le(reader, 4);
    struct wire_reader heads = {.rest = wire_get_bytes(reader, 4 * containers)};
    struct wire_reader offsets = {.rest = wire_get_bytes(reader, 4 * containers)};
    while (containers--) {
        uint32_t high = get_le(&heads, 2) << 16, count = get_le(&heads, 2) + 1;
        size_t end = list.count + count;
        check(get_le(&offsets, 4) == reader->rest.data - start);
        for (uint32_t i = 0; count <= 4096 && i < count; i++)
            list_add(&list, high | get_le(reader, 2));
        for (uint32_t low = 0, byte = 0; count > 4096 && low < 65536; low++) {
            byte = low % 8 ? byte >> 1 : get_le(reader, 1);
            if (byte & 1)
                list_add(&list, high | low);
        }
        check(list.count == end);
    }
    for (size_t i = 1; i < list.count; i++)
        check(list.maps[i - 1] < list.maps[i]);
    return list;
}

void send_finalize(int fd, struct stage stage)
{
    put_merge(rpc_begin(13, NULL), stage.shuffle, stage.merge);
    rpc_send(fd);
}

struct answer call_finalize(int fd, struct stage stage)
{
    send_finalize(fd, stage);
    return receive_answer(fd);
}

struct merge_report parse_report(struct answer answer, struct stage stage, int reduces)
{
    cr_assert(answer.type == WIRE_RPC_RESPONSE, "%d: %s", answer.type, answer.body.data);
    struct wire_reader reader = {.rest = answer.body};
    check(wire_get_u8(&reader) == 14 && wire_get_i32(&reader) == stage.shuffle);
    check(wire_get_i32(&reader) == stage.merge);
    int count = wire_get_i32(&reader);
    struct merge_report report = {reduces, calloc(reduces, sizeof *report.lists),
                                  .sizes = calloc(reduces, sizeof *report.sizes)};
    struct map_list *lists = calloc(reduces, sizeof *lists);
    check(report.lists && report.sizes && lists && count <= reduces);
    for (int i = 0; i < count; i++)
        lists[i] = get_bitmap(&reader);
    check(wire_get_i32(&reader) == count);
    struct wire_reader numbers = {.rest = wire_get_bytes(&reader, 4 * count)};
    check(wire_get_i32(&reader) == count);
    for (int i = 0; i < count; i++) {
        int reduce = wire_get_i32(&numbers);
        check(reduce >= 0 && reduce < reduces && !report.lists[reduce].count && lists[i].count);
        report.lists[reduce] = lists[i];
        report.block_count += lists[i].count;
        report.total_bytes += report.sizes[reduce] = wire_get_i64(&reader);
    }
    check(wire_read_whole(&reader));
    free(lists);
    return report;
}

void report_free(struct merge_report *report)
{
    for (int i = 0; i < report->reduces; i++)
        free(report->lists[i].maps);
    free(report->lists);
    free(report->sizes);
}

void send_removal(int fd, int32_t shuffle, int32_t merge)
{
    struct wire_writer out = {scratch, sizeof scratch, 0};
    wire_begin_frame(&out, WIRE_ONE_WAY);
    wire_put_bytes(&out, from_hex("00000012 13 0000000161"));
    put_merge(&out, shuffle, merge);
    wire_end_frame(&out, 0, 0);
    send_bytes(fd, out.data, out.size);
}

struct answer call_meta(int fd, struct stage stage, int reduce)
{
    struct wire_writer out = {scratch, sizeof scratch, 0};
    wire_begin_frame(&out, WIRE_MERGED_META_REQUEST);
    wire_put_bytes(&out, from_hex("0000000000000009 0000000161"));
    wire_put_i32(&out, stage.shuffle);
    wire_put_i32(&out, stage.merge);
    wire_put_i32(&out, reduce);
    wire_end_frame(&out, 0, 0);
    send_bytes(fd, out.data, out.size);
    struct answer answer = receive_frame(fd);
    check(answer.id == 9);
    return answer;
}

/* Odd partitions are asked for by their chunks' names. */
struct answer open_chunks(int fd, struct stage stage, int reduce, int first, int count)
{
    struct wire_writer *out = rpc_begin(reduce % 2 ? 0 : 15, "any");
    const int32_t head[] = {stage.shuffle, stage.merge, 1, reduce, 1};
    for (size_t i = 0; reduce % 2 == 0 && i < COUNT_OF(head); i++)
        wire_put_i32(out, head[i]);
    wire_put_i32(out, count);
    for (int chunk = first; chunk < first + count; chunk++) {
        char id[64];
        sprintf(id, "shuffleChunk_%d_%d_%d_%d", stage.shuffle, stage.merge, reduce, chunk);
        if (reduce % 2)
            wire_put_str(out, bytes_of_string(id));
        else
            wire_put_i32(out, chunk);
    }
    return rpc_call(fd);
}

static int compare_maps(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

/* Whether `maps`, in any order, are just those of `listed`. */
static bool are_listed(const int32_t *maps, size_t count, struct map_list listed)
{
    if (!count || count != listed.count)
        return false;
    memcpy(scratch, maps, count * sizeof *maps);
    qsort(scratch, count, sizeof *maps, compare_maps);
    return memcmp(scratch, listed.maps, count * sizeof *maps) == 0;
}

static void check_chunk(struct stage stage, int reduce, struct bytes chunk, bool last,
                        struct map_list listed, struct map_list *arrived)
{
    size_t first = arrived->count, size = 0;
    for (size_t at = 0; at < chunk.size; at += size) {
        check(at + 4 <= chunk.size);
        int map = load_be32(chunk.data + at);
        size = block_size(stage, map, reduce);
        make_block(stage, map, reduce, scratch);
        check(at + size <= chunk.size && memcmp(chunk.data + at, scratch, size) == 0);
        list_add(arrived, map);
    }
    check(chunk.size - size < CHUNK_BYTES && (last || chunk.size >= CHUNK_BYTES));
    check(are_listed(arrived->maps + first, arrived->count - first, listed));
}

static struct bytes read_merged(struct stage stage, int reduce, const char *suffix)
{
    struct bytes file;
    file.data = (uint8_t *)read_file(merged_path(stage, reduce, suffix), &file.size);
    return file;
}

struct map_list read_partition(int fd, struct stage stage, int reduce, int *chunks)
{
    struct answer answer = call_meta(fd, stage, reduce);
    cr_assert(answer.type == 12, "%s", answer.body.data);
    struct bytes meta = read_merged(stage, reduce, "meta"),
                 data = read_merged(stage, reduce, "data");
    struct bytes index = read_merged(stage, reduce, "index");
    *chunks = answer.chunk;
    check(bytes_equal(answer.body, meta) && index.size == 8 * (*chunks + 1U));
    check(load_be64(index.data) == 0 && load_be64(index.data + index.size - 8) == data.size);

    answer = open_chunks(fd, stage, reduce, 0, *chunks);
    check(answer.type == WIRE_RPC_RESPONSE && (int)load_be32(answer.body.data + 9) == *chunks);
    ask_chunks(fd, load_be64(answer.body.data + 1), 0, *chunks);
    struct wire_reader bitmaps = {.rest = meta};
    struct map_list arrived = {0};
    for (int i = 0; i < *chunks; i++) {
        uint64_t begin = load_be64(index.data + 8 * i), end = load_be64(index.data + 8 * i + 8);
        struct map_list listed = get_bitmap(&bitmaps);
        answer = receive_answer(fd);
        check(answer.type == WIRE_CHUNK_SUCCESS && begin < end && end <= data.size);
        check(bytes_equal(answer.body, (struct bytes){data.data + begin, end - begin}));
        check_chunk(stage, reduce, answer.body, i + 1 == *chunks, listed, &arrived);
        free(listed.maps);
    }
    check(wire_read_whole(&bitmaps));
    free((void *)meta.data);
    free((void *)data.data);
    free((void *)index.data);
    return arrived;
}

void check_report(int fd, struct stage stage, const struct merge_report *report)
{
    for (int reduce = 0, chunks; reduce < report->reduces; reduce++) {
        if (!report->lists[reduce].count)
            continue;
        struct map_list arrived = read_partition(fd, stage, reduce, &chunks);
        uint64_t size = 0;
        for (size_t i = 0; i < arrived.count; i++)
            size += block_size(stage, arrived.maps[i], reduce);
        check(are_listed(arrived.maps, arrived.count, report->lists[reduce]));
        check(size == report->sizes[reduce]);
        free(arrived.maps);
    }
}

size_t finalize_and_check(int fd, struct stage stage, int reduces)
{
    struct merge_report report = parse_report(call_finalize(fd, stage), stage, reduces);
    check_report(fd, stage, &report);
    report_free(&report);
    return report.block_count;
}
