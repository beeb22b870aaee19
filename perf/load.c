/*
 * A load client for any server of Spark's external shuffle service protocol, on loopback.
 *
 *     load write DIR SHUFFLE MAPS PARTITIONS BLOCK_BYTES
 *     load register PORT DIR
 *     load fetch PORT SHUFFLE MAPS PARTITIONS BLOCK_BYTES
 *                THREADS CONNECTIONS STALLED DEPTH BLOCKS MILLISECONDS
 *
 * `write` lays map outputs out in DIR as an executor would. `fetch` acts as reducers do: each
 * connection keeps DEPTH fetches under way, and a fetch opens one partition in BLOCKS maps, then
 * asks for all its chunks at once. STALLED of the connections ask for 32 MiB or so and read none
 * of it until the time is up. Every byte is compared with what was written, and any failed fetch
 * ends the run with status 1. The result is a line of JSON.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tool.h"

#define SUB_DIRS 64
#define DEPTH_MAX 8
#define BLOCKS_MAX 4096
#define STALLED_BYTES (32 * MIB)
#define SILENCE_MS 120000 /* as in Spark */
#define RECEIVE_BYTES (256 * KIB)
/* A prime, so that bytes from a wrong page differ, and small enough to stay in the cache. */
#define PATTERN_BYTES 131071
/* Every reply begins with a length, a type, an id and a 32-bit number. */
#define HEAD_BYTES 21
#define HANDLE_BYTES 13

enum frame_type {
    CHUNK_REQUEST,
    CHUNK_SUCCESS,
    CHUNK_FAILURE,
    RPC_REQUEST,
    RPC_RESPONSE
};

enum rpc_type {
    REGISTER_EXECUTOR = 2,
    STREAM_HANDLE = 3,
    FETCH_SHUFFLE_BLOCKS = 9
};

static struct {
    uint64_t shuffle, maps, partitions, block_bytes;
} shape;

static struct {
    uint64_t threads, connections, stalled, depth, blocks, milliseconds;
} load;

static uint8_t pattern[PATTERN_BYTES];
static double deadline;

struct output {
    uint8_t *data;
    size_t size, sent, capacity;
};

struct fetch {
    uint64_t stream, first_map, partition;
    uint32_t blocks, missing;
    bool opened;
    double began;
    uint8_t arrived[BLOCKS_MAX / 8];
};

struct connection {
    int fd;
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

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *resize(void *memory, size_t size)
{
    if (!(memory = realloc(memory, size)))
        errx(2, "out of memory");
    return memory;
}

static void fill_pattern(void)
{
    uint64_t state = 1;
    for (size_t i = 0; i < PATTERN_BYTES; i++)
        pattern[i] = (state = state * 6364136223846793005u + 1442695040888963407u) >> 56;
}

/* A block is the pattern, round and round, from a place of its own. */
static uint64_t pattern_start(uint64_t map, uint64_t partition)
{
    return (map * shape.partitions + partition) * 7919 % PATTERN_BYTES;
}

static FILE *create(const char *dir, uint64_t map, const char *suffix)
{
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "shuffle_%" PRIu64 "_%" PRIu64 "_0.%s", shape.shuffle, map, suffix);
    uint32_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = 31 * hash + *at;
    unsigned sub = (hash >> 31 ? -hash : hash) % SUB_DIRS;
    snprintf(path, sizeof path, "%s/%02x", dir, sub);
    mkdir(path, 0777);
    snprintf(path, sizeof path, "%s/%02x/%s", dir, sub, name);
    FILE *file = fopen(path, "w");
    if (!file)
        err(2, "cannot create %s", path);
    return file;
}

static void write_map(const char *dir, uint64_t map)
{
    FILE *data = create(dir, map, "data"), *index = create(dir, map, "index");
    for (uint64_t partition = 0; partition <= shape.partitions; partition++)
        fwrite(&(uint64_t){htobe64(partition * shape.block_bytes)}, 8, 1, index);
    for (uint64_t partition = 0; partition < shape.partitions; partition++) {
        uint64_t at = pattern_start(map, partition);
        for (size_t left = shape.block_bytes, size; left; left -= size, at = 0)
            fwrite(pattern + at, 1, size = MIN(left, PATTERN_BYTES - at), data);
    }
    if (ferror(data) || ferror(index) || fclose(data) || fclose(index))
        err(2, "cannot write in %s", dir);
}

static void put(struct output *output, const void *data, size_t size)
{
    if (output->size + size > output->capacity)
        output->data = resize(output->data, output->capacity = 2 * (output->size + size));
    memcpy(output->data + output->size, data, size);
    output->size += size;
}

static void put_number(struct output *output, uint64_t number, size_t size)
{
    number = htobe64(number);
    put(output, (uint8_t *)(&number + 1) - size, size);
}

static void put_text(struct output *output, const char *text)
{
    put_number(output, strlen(text), 4);
    put(output, text, strlen(text));
}

static void put_head(struct output *output, enum frame_type type, uint64_t id, uint32_t number)
{
    put_number(output, HEAD_BYTES, 8);
    put_number(output, type, 1);
    put_number(output, id, 8);
    put_number(output, number, 4);
}

/* Returns where the frame begins, for end_rpc(). */
static size_t begin_rpc(struct output *output, uint64_t request, enum rpc_type type)
{
    size_t start = output->size;
    put_head(output, RPC_REQUEST, request, 0);
    put_number(output, type, 1);
    put_text(output, "load");
    put_text(output, "1");
    return start;
}

static void end_rpc(struct output *output, size_t start)
{
    store_be64(output->data + start, output->size - start);
    store_be32(output->data + start + HEAD_BYTES - 4, output->size - start - HEAD_BYTES);
}

static int connect_to(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(number_argument(port)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "cannot connect to port %s", port);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static void register_dir(int fd, const char *dir)
{
    struct output output = {0};
    size_t start = begin_rpc(&output, 0, REGISTER_EXECUTOR);
    put_number(&output, 1, 4);
    put_text(&output, dir);
    put_number(&output, SUB_DIRS, 4);
    put_text(&output, "org.apache.spark.shuffle.sort.SortShuffleManager");
    end_rpc(&output, start);
    uint8_t head[HEAD_BYTES];
    if (send(fd, output.data, output.size, MSG_NOSIGNAL) != (ssize_t)output.size ||
        recv(fd, head, sizeof head, MSG_WAITALL) != sizeof head || head[8] != RPC_RESPONSE)
        errx(1, "the server did not register %s", dir);
    free(output.data);
}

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
    size_t start = begin_rpc(output, fetch - connection->fetches, FETCH_SHUFFLE_BLOCKS);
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
        handle[0] != STREAM_HANDLE || load_be32(handle + 9) != fetch->blocks)
        errx(1, "a stream handle is not the one asked for");
    fetch->stream = load_be64(handle + 1);
    fetch->opened = true;
    for (uint32_t chunk = 0; chunk < fetch->blocks; chunk++)
        put_head(&connection->output, CHUNK_REQUEST, fetch->stream, chunk);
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
    if (connection->head_size < (type == RPC_RESPONSE ? sizeof connection->head : HEAD_BYTES))
        return taken;
    connection->head_size = 0;
    if (type == RPC_RESPONSE)
        take_handle(connection);
    else if (type == CHUNK_SUCCESS)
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
    ssize_t got = recv(connection->fd, buffer, RECEIVE_BYTES, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0)
        errx(1, "a connection was lost: %s", got ? strerror(errno) : "the server closed it");
    double time = now();
    for (size_t at = 0, size; at < (size_t)got; at += size) {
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
    if (output->size) {
        ssize_t sent = send(connection->fd, output->data + output->sent,
                            output->size - output->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            err(1, "a connection was lost");
        if ((output->sent += MAX(sent, 0)) == output->size)
            output->sent = output->size = 0;
    }
    bool reads = !connection->stalls || !connection->fetches[0].opened || time_is_up;
    short events = (reads && connection->under_way ? POLLIN : 0) | (output->size ? POLLOUT : 0);
    return (struct pollfd){.fd = events ? connection->fd : -1, .events = events};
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

static void fetch_all(const char *port)
{
    if (!load.threads || load.threads > load.connections || load.stalled >= load.connections ||
        !load.depth || load.depth > DEPTH_MAX)
        errx(2, "each thread needs a connection, one must not stall, and DEPTH is 1 to 8");
    struct connection *connections = allocate_zeroed(load.connections, sizeof *connections);
    struct worker *workers = allocate_zeroed(load.threads, sizeof *workers);
    for (size_t i = 0; i < load.connections; i++) {
        connections[i].fd = connect_to(port);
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
    for (size_t i = 0; i < load.connections; i++)
        free(connections[i].output.data);
    free(connections);
    free(workers);
}

static void read_shape(char **arguments)
{
    shape = (typeof(shape)){number_argument(arguments[0]), number_argument(arguments[1]),
                            number_argument(arguments[2]), number_argument(arguments[3])};
    if (!shape.maps || !shape.partitions || !shape.block_bytes)
        errx(2, "MAPS, PARTITIONS and BLOCK_BYTES must be above 0");
}

int main(int argc, char **argv)
{
    fill_pattern();
    if (argc == 7 && strcmp(argv[1], "write") == 0) {
        read_shape(argv + 3);
        for (uint64_t map = 0; map < shape.maps; map++)
            write_map(argv[2], map);
    } else if (argc == 4 && strcmp(argv[1], "register") == 0) {
        register_dir(connect_to(argv[2]), argv[3]);
    } else if (argc == 13 && strcmp(argv[1], "fetch") == 0) {
        read_shape(argv + 3);
        load = (typeof(load)){number_argument(argv[7]),  number_argument(argv[8]),
                              number_argument(argv[9]),  number_argument(argv[10]),
                              number_argument(argv[11]), number_argument(argv[12])};
        fetch_all(argv[2]);
    } else {
        errx(2, "the usage is at the top of perf/load.c");
    }
    return 0;
}
