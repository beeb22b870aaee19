/* Fetches as reducers do, and compares every byte with what was written. */
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

#include "protocol.h"

#define DEPTH_MAX 8
#define BLOCKS_MAX 4096
#define STALLED_BYTES (32 * MIB)
#define HANDLE_BYTES 13

static struct {
    uint64_t threads, connections, stalled, depth, blocks, milliseconds;
} load;

static double deadline;

struct fetch {
    uint64_t stream, first_map, partition;
    uint32_t blocks, missing;
    bool opened;
    double began;
    uint8_t arrived[BLOCKS_MAX / 8];
};

struct connection {
    struct transport transport;
    bool stalls;
    unsigned under_way;
    uint64_t turn; /* which blocks come next */
    struct output output;
    struct fetch fetches[DEPTH_MAX];

    /* The reply that is arriving. */
    uint8_t head[HEAD_BYTES + HANDLE_BYTES];
    size_t head_size;
    struct fetch *filling;
    uint64_t body_left, pattern_at;
};

struct worker {
    pthread_t thread;
    struct connection *connections;
    size_t count;
    /* Blocks count until the deadline; every fetch that began before it has a latency. */
    uint64_t blocks;
    double *latencies;
    size_t fetches;
};

static void begin_fetch(struct connection *connection, struct fetch *fetch)
{
    uint64_t wanted = connection->stalls ? STALLED_BYTES / shape.block_bytes : load.blocks;
    uint64_t blocks = CLAMP(wanted, 1, MIN(shape.maps, BLOCKS_MAX)), turn = connection->turn++;
    *fetch = (struct fetch){
        .first_map = turn * blocks % shape.maps,
        .partition = turn * blocks / shape.maps % shape.partitions,
        .blocks = blocks,
        .missing = blocks,
        .began = now(),
    };
    struct output *output = &connection->output;
    size_t start = begin_rpc(output, fetch - connection->fetches, RPC_FETCH_BLOCKS);
    put_text(output, "1");
    put_number(output, shape.shuffle, 4);
    put_number(output, blocks, 4);
    for (uint64_t i = 0; i < blocks; i++)
        put_number(output, (fetch->first_map + i) % shape.maps, 8);
    put_number(output, blocks, 4);
    for (uint64_t i = 0; i < blocks; i++) {
        put_number(output, 1, 4);
        put_number(output, fetch->partition, 4);
    }
    put_number(output, false, 1);
    end_rpc(output, start);
    connection->under_way++;
}

static void take_handle(struct connection *connection)
{
    const uint8_t *head = connection->head, *handle = head + HEAD_BYTES;
    uint64_t request = load_be64(head + 9);
    struct fetch *fetch = &connection->fetches[request % DEPTH_MAX];
    if (request >= DEPTH_MAX || fetch->opened || load_be64(head) != sizeof connection->head ||
        handle[0] != RPC_STREAM_HANDLE || load_be32(handle + 9) != fetch->blocks)
        errx(1, "a stream handle is not the one asked for");
    fetch->stream = load_be64(handle + 1);
    fetch->opened = true;
    for (uint32_t chunk = 0; chunk < fetch->blocks; chunk++)
        put_head(&connection->output, WIRE_CHUNK_REQUEST, fetch->stream, chunk);
}

static void begin_block(struct connection *connection)
{
    uint64_t stream = load_be64(connection->head + 9);
    uint32_t chunk = load_be32(connection->head + 17);
    struct fetch *fetch = connection->fetches, *end = fetch + DEPTH_MAX;
    while (fetch < end && !(fetch->opened && fetch->missing && fetch->stream == stream))
        fetch++;
    if (fetch == end || chunk >= fetch->blocks || fetch->arrived[chunk / 8] & 1 << chunk % 8)
        errx(1, "a chunk came twice, or unasked");
    if (load_be64(connection->head) != HEAD_BYTES + shape.block_bytes)
        errx(1, "a block has the wrong size");
    fetch->arrived[chunk / 8] |= 1 << chunk % 8;
    connection->filling = fetch;
    connection->body_left = shape.block_bytes;
    connection->pattern_at =
        pattern_start((fetch->first_map + chunk) % shape.maps, fetch->partition);
}

static size_t take_head(struct connection *connection, const uint8_t *data, size_t size)
{
    size_t goal = connection->head_size < HEAD_BYTES ? HEAD_BYTES : sizeof connection->head;
    size_t taken = MIN(size, goal - connection->head_size);
    memcpy(connection->head + connection->head_size, data, taken);
    connection->head_size += taken;
    uint8_t type = connection->head[8];
    if (connection->head_size < (type == WIRE_RPC_RESPONSE ? sizeof connection->head : HEAD_BYTES))
        return taken;
    connection->head_size = 0;
    if (type == WIRE_RPC_RESPONSE)
        take_handle(connection);
    else if (type == WIRE_CHUNK_SUCCESS)
        begin_block(connection);
    else
        errx(1, "a fetch failed, with a reply of type %u", type);
    return taken;
}

static void end_block(struct worker *worker, struct connection *connection, double time)
{
    struct fetch *fetch = connection->filling;
    worker->blocks += time < deadline;
    if (--fetch->missing)
        return;
    connection->under_way--;
    if (connection->stalls)
        return;
    if (worker->fetches % 4096 == 0)
        worker->latencies = resize(worker->latencies, (worker->fetches + 4096) * sizeof(double));
    worker->latencies[worker->fetches++] = time - fetch->began;
    if (time < deadline)
        begin_fetch(connection, fetch);
}

static void receive(struct worker *worker, struct connection *connection, uint8_t *buffer)
{
    size_t got = receive_some(&connection->transport, buffer, RECEIVE_BYTES);
    double time = now();
    for (size_t at = 0, size; at < got; at += size) {
        if (!connection->body_left) {
            size = take_head(connection, buffer + at, got - at);
            continue;
        }
        size = MIN(MIN(got - at, connection->body_left), PATTERN_BYTES - connection->pattern_at);
        if (memcmp(buffer + at, pattern + connection->pattern_at, size) != 0)
            errx(1, "a block has the wrong bytes");
        connection->pattern_at = (connection->pattern_at + size) % PATTERN_BYTES;
        if (!(connection->body_left -= size))
            end_block(worker, connection, time);
    }
}

/* Sends what it can, and says what to wait for. */
static struct pollfd flush(struct connection *connection, bool time_is_up)
{
    struct output *output = &connection->output;
    send_some(&connection->transport, output);
    bool reads = !connection->stalls || !connection->fetches[0].opened || time_is_up;
    short events = (reads && connection->under_way ? POLLIN : 0) | (output->size ? POLLOUT : 0);
    return (struct pollfd){.fd = events ? connection->transport.fd : -1, .events = events};
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct pollfd *waits = allocate_zeroed(worker->count, sizeof *waits);
    uint8_t *buffer = allocate_zeroed(RECEIVE_BYTES, 1);
    for (size_t i = 0; i < worker->count; i++)
        for (size_t slot = 0; slot < (worker->connections[i].stalls ? 1 : load.depth); slot++)
            begin_fetch(&worker->connections[i], &worker->connections[i].fetches[slot]);
    for (;;) {
        double left = deadline - now();
        size_t under_way = 0;
        for (size_t i = 0; i < worker->count; i++) {
            waits[i] = flush(&worker->connections[i], left <= 0);
            under_way += worker->connections[i].under_way;
        }
        if (!under_way)
            break;
        if (!poll(waits, worker->count, left > 0 ? (int)(left * 1e3) + 1 : SILENCE_MS) && left <= 0)
            errx(1, "the server fell silent");
        for (size_t i = 0; i < worker->count; i++)
            if (waits[i].revents & ~POLLOUT) {
                receive(worker, &worker->connections[i], buffer);
                flush(&worker->connections[i], false);
            }
    }
    free(buffer);
    free(waits);
    return NULL;
}

static int compare_seconds(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(struct worker *workers)
{
    uint64_t blocks = 0;
    size_t count = 0;
    for (size_t i = 0; i < load.threads; i++)
        count += workers[i].fetches;
    double *all = allocate_zeroed(count + 1, sizeof *all), *end = all;
    for (struct worker *worker = workers; worker < workers + load.threads; worker++) {
        for (size_t i = 0; i < worker->fetches; i++)
            *end++ = worker->latencies[i];
        blocks += worker->blocks;
        free(worker->latencies);
    }
    qsort(all, count, sizeof *all, compare_seconds);
    printf("{\"timely_blocks\": %" PRIu64 ", \"fetches\": %zu, \"p50_seconds\": %.6f, "
           "\"p99_seconds\": %.6f}\n",
           blocks, count, all[count / 2], all[count * 99 / 100]);
    free(all);
}

void fetch_all(const char *port, char **arguments)
{
    load = (typeof(load)){number_argument(arguments[0]), number_argument(arguments[1]),
                          number_argument(arguments[2]), number_argument(arguments[3]),
                          number_argument(arguments[4]), number_argument(arguments[5])};
    if (!load.threads || load.threads > load.connections || load.stalled >= load.connections ||
        !load.depth || load.depth > DEPTH_MAX)
        errx(2, "each thread needs a connection, one must not stall, and DEPTH is 1 to 8");
    struct connection *connections = allocate_zeroed(load.connections, sizeof *connections);
    struct worker *workers = allocate_zeroed(load.threads, sizeof *workers);
    for (size_t i = 0; i < load.connections; i++) {
        connections[i].transport = connect_to(port);
        connections[i].stalls = i * load.stalled % load.connections < load.stalled;
        connections[i].turn = i * 7919;
    }
    deadline = now() + load.milliseconds / 1e3;
    for (size_t i = 0; i < load.threads; i++) {
        size_t first = i * load.connections / load.threads;
        workers[i].connections = connections + first;
        workers[i].count = (i + 1) * load.connections / load.threads - first;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            errx(2, "cannot start a thread");
    }
    for (size_t i = 0; i < load.threads; i++)
        pthread_join(workers[i].thread, NULL);
    report(workers);
    for (size_t i = 0; i < load.connections; i++) {
        free(connections[i].output.data);
        transport_close(&connections[i].transport);
    }
    free(connections);
    free(workers);
}
