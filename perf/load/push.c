/* Pushes a whole shuffle as map tasks do, finalises it, and checks how much was merged. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "protocol.h"

/* Spark's maps push batches of about this size. */
#define WINDOW_BYTES (3 * MIB)
#define NO_ATTEMPT UINT32_MAX

struct pusher {
    pthread_t thread;
    struct transport transport;
    struct output output;
    uint64_t first_map, map_step;
    uint64_t accepted;
};

static void put_shuffle(struct output *output)
{
    put_number(output, NO_ATTEMPT, 4);
    put_number(output, shape.shuffle, 4);
    put_number(output, 0, 4); /* the merge */
}

static void put_block(struct output *output, uint64_t map, uint64_t partition)
{
    size_t start = output->size;
    put_head(output, WIRE_UPLOAD, map * shape.partitions + partition, 0);
    put_number(output, RPC_PUSH, 1);
    put_text(output, APP);
    put_shuffle(output);
    put_number(output, map, 4);
    put_number(output, partition, 4);
    put_number(output, 0, 4); /* its place in a batch */
    end_rpc(output, start);
    put_number(output, shape.block_bytes, 8);
    store_be64(output->data + start, output->size - start);
    uint64_t at = pattern_start(map, partition);
    for (size_t left = shape.block_bytes, size; left; left -= size, at = 0)
        put(output, pattern + at, size = MIN(left, PATTERN_BYTES - at));
}

/* Takes the whole replies in `buffer`, moves the rest to its front, and returns their number. */
static uint64_t take_replies(struct pusher *pusher, uint8_t *buffer, size_t *size)
{
    uint64_t count = 0;
    size_t at = 0;
    for (; *size - at >= HEAD_BYTES && *size - at >= load_be64(buffer + at); count++) {
        const uint8_t *frame = buffer + at;
        if (frame[8] != WIRE_RPC_RESPONSE)
            errx(1, "a push failed: %.100s", frame + HEAD_BYTES);
        pusher->accepted += frame[HEAD_BYTES + 1] == 0;
        at += load_be64(frame);
    }
    memmove(buffer, buffer + at, *size -= at);
    return count;
}

static void *push_maps(void *context)
{
    struct pusher *pusher = context;
    uint8_t *buffer = allocate_zeroed(RECEIVE_BYTES, 1);
    uint64_t maps = (shape.maps - pusher->first_map + pusher->map_step - 1) / pusher->map_step;
    uint64_t blocks = maps * shape.partitions, window = WINDOW_BYTES / shape.block_bytes + 1;
    size_t size = 0;
    for (uint64_t sent = 0, answered = 0; answered < blocks;) {
        for (; sent < MIN(blocks, answered + window) && pusher->output.size < RECEIVE_BYTES;
             sent++) {
            /* Each map begins at another partition, as Spark shuffles its batches. */
            uint64_t map = pusher->first_map + sent / shape.partitions * pusher->map_step;
            put_block(&pusher->output, map, (sent + map * 7919) % shape.partitions);
        }
        send_some(&pusher->transport, &pusher->output);
        if (pusher->output.size || sent == MIN(blocks, answered + window))
            await(&pusher->transport, &pusher->output);
        size += receive_some(&pusher->transport, buffer + size, RECEIVE_BYTES - size);
        answered += take_replies(pusher, buffer, &size);
    }
    free(buffer);
    return NULL;
}

/* The reply ends with the size of each partition, all of which have blocks. */
static uint64_t finalise(struct pusher *pusher)
{
    size_t start = begin_rpc(&pusher->output, 0, RPC_FINALIZE);
    put_shuffle(&pusher->output);
    end_rpc(&pusher->output, start);
    struct bytes statuses = call(&pusher->transport, &pusher->output);
    const uint8_t *end = statuses.data + statuses.size;
    if (statuses.size < 8 * shape.partitions + 4 ||
        load_be32(end - 8 * shape.partitions - 4) != shape.partitions)
        errx(1, "some partitions were not merged");
    uint64_t bytes = 0;
    for (uint64_t i = 1; i <= shape.partitions; i++)
        bytes += load_be64(end - 8 * i);
    free((void *)statuses.data);
    return bytes;
}

void push_all(const char *port, char **arguments)
{
    uint64_t count = number_argument(arguments[0]), accepted = 0;
    if (!count || count > shape.maps)
        errx(2, "each connection needs a map");
    struct pusher *pushers = allocate_zeroed(count, sizeof *pushers);
    for (uint64_t i = 0; i < count; i++)
        pushers[i] =
            (struct pusher){.transport = connect_to(port), .first_map = i, .map_step = count};
    double began = now();
    for (uint64_t i = 0; i < count; i++)
        if (pthread_create(&pushers[i].thread, NULL, push_maps, &pushers[i]) != 0)
            errx(2, "cannot start a thread");
    for (uint64_t i = 0; i < count; i++) {
        pthread_join(pushers[i].thread, NULL);
        accepted += pushers[i].accepted;
    }
    if (finalise(pushers) != accepted * shape.block_bytes)
        errx(1, "what was merged is not what was accepted");
    printf("{\"merged_blocks\": %" PRIu64 ", \"seconds\": %.6f}\n", accepted, now() - began);
    for (uint64_t i = 0; i < count; i++) {
        free(pushers[i].output.data);
        transport_close(&pushers[i].transport);
    }
    free(pushers);
}
