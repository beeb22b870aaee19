#include "serve/peer.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "io/queue.h"

#define BODY_BYTES_MAX (64 * MIB)

pid_t server_pid;
unsigned server_port;

static uint8_t outgoing[16 * MIB], incoming[BODY_BYTES_MAX + 64];
static struct wire_writer rpc;

bool next_back_end(const char **flags)
{
    const struct io_backend *backend;
    if (*flags)
        cr_assert(chdir("..") == 0);
    if (*flags && strstr(*flags, "uring"))
        return false;
    if (*flags && io_backend_choose(FARO_IO_URING, &backend) != FARO_OK) {
        cr_log_warn("not run with io_uring: %s", message_get());
        return false;
    }
    *flags = *flags ? "--io=uring" : "--io=sync";
    cr_assert(mkdir(*flags, 0700) == 0 && chdir(*flags) == 0);
    assert_shell("mkdir -p root/d{0,1,2}");
    return true;
}

/* Whether the log has a whole line with `words`; sets *number to the one that follows them. */
static bool find_in(const char *path, const char *words, uint64_t *number)
{
    char *text = read_file(path, NULL), *at = strstr(text, words);
    bool found = at && strchr(at + 1, '\n');
    *number = found ? strtoull(at + strlen(words), NULL, 10) : 0;
    free(text);
    return found;
}

bool logged(const char *words)
{
    return find_in("log", words, &(uint64_t){0});
}

uint64_t metric(const char *name)
{
    char line[96];
    uint64_t value;
    snprintf(line, sizeof line, "\nfaro_%s ", name);
    cr_assert(find_in("metrics", line, &value), "no metric %s", name);
    return value;
}

void serve_after(const char *before, const char *flags, const char *more_flags)
{
    char command[512];
    snprintf(command, sizeof command,
             "%s exec faro serve --root root --listen 127.0.0.1:0 --metrics metrics --parallel 2 "
             "%s %s 2>>log",
             before, flags, more_flags);
    write_text("log", "");
    server_pid = fork();
    cr_assert(server_pid >= 0);
    if (server_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a failed assertion leaves no server behind */
        close_range(3, ~0U, 0);
        execlp("bash", "bash", "-c", command, NULL);
        _exit(127);
    }
    uint64_t port;
    AWAIT(find_in("log", "listening on 127.0.0.1:", &port) || waitpid(server_pid, NULL, WNOHANG));
    cr_assert(port, "%s", read_file("log", NULL));
    server_port = port;
}

int serve_end(int signal)
{
    int status;
    cr_assert(server_pid > 0, "no server was started");
    cr_assert(kill(server_pid, signal) == 0 && waitpid(server_pid, &status, 0) == server_pid);
    return status;
}

void serve_stop(void)
{
    cr_assert(serve_end(SIGTERM) == 0, "%.4000s", read_file("log", NULL));
}

const char *spark_path(const char *name)
{
    static char path[256];
    int64_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = (int32_t)(uint32_t)(31 * hash + *at);
    hash = hash == INT32_MIN ? 0 : llabs(hash);
    int size =
        sprintf(path, "root/d%d/%02x", (int)(hash % LOCAL_DIRS), (int)(hash / LOCAL_DIRS % 64));
    mkdir(path, 0700);
    sprintf(path + size, "/%s", name);
    return path;
}

uint8_t map_byte(int64_t salt, uint64_t offset)
{
    return (uint32_t)(offset + salt * 1000003) * UINT64_C(2654435761) >> 13;
}

static void replace_file(int64_t map, const char *suffix, const void *data, size_t size)
{
    char name[64];
    sprintf(name, "shuffle_0_%lld_0.%s", (long long)map, suffix);
    write_file("root/new", data, size);
    cr_assert(rename("root/new", spark_path(name)) == 0);
}

void write_index(int64_t map, const uint64_t *offsets, size_t partitions)
{
    for (size_t i = 0; i <= partitions; i++)
        store_be64(outgoing + 8 * i, offsets[i]);
    replace_file(map, "index", outgoing, 8 * (partitions + 1));
}

void write_map(int64_t map, int64_t salt, const uint64_t *offsets, size_t partitions)
{
    write_index(map, offsets, partitions);
    for (uint64_t i = 0; i < offsets[partitions]; i++)
        outgoing[i] = map_byte(salt, i);
    if (offsets[partitions])
        replace_file(map, "data", outgoing, offsets[partitions]);
}

int dial(void)
{
    struct sockaddr_in address = {AF_INET, htons(server_port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(fd >= 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){120, 0}, sizeof(struct timeval));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

/* A ring that this thread has closed interrupts it later, which cuts a transfer short. */
void send_bytes(int fd, const void *data, size_t size)
{
    for (ssize_t sent; size; size -= sent, data = (const char *)data + sent) {
        sent = TEMP_FAILURE_RETRY(send(fd, data, size, MSG_NOSIGNAL));
        if (sent < 0)
            return; /* a refusal shows in the answer */
    }
}

bool receive_bytes(int fd, void *data, size_t size)
{
    for (ssize_t got; size; size -= got, data = (char *)data + got) {
        got = TEMP_FAILURE_RETRY(recv(fd, data, size, 0));
        if (got < 0 && errno != ECONNRESET)
            cr_assert_fail("no answer: %s", strerror(errno));
        if (got <= 0)
            return false;
    }
    return true;
}

struct answer receive_answer(int fd)
{
    static const struct answer closed = {.type = -1, .body = {(const uint8_t *)"", 0}};
    if (!receive_bytes(fd, incoming, 8))
        return closed;
    size_t size = load_be64(incoming) - 8;
    cr_assert(size < BODY_BYTES_MAX);
    if (!receive_bytes(fd, incoming, size))
        return closed;
    struct wire_reader reader = {.rest = {incoming, size}};
    struct answer answer = {.type = wire_get_u8(&reader)};
    if (answer.type == WIRE_STREAM_RESPONSE || answer.type == WIRE_STREAM_FAILURE)
        wire_get_str(&reader);
    else
        answer.id = wire_get_i64(&reader);
    if (answer.type == WIRE_CHUNK_SUCCESS || answer.type == WIRE_CHUNK_FAILURE)
        answer.chunk = wire_get_i32(&reader);

    if (answer.type == WIRE_STREAM_RESPONSE) {
        answer.size = wire_get_i64(&reader);
        answer.body = (struct bytes){incoming, answer.size < BODY_BYTES_MAX ? answer.size : 0};
        if (!receive_bytes(fd, incoming, answer.body.size))
            return closed;
    } else {
        answer.body = answer.type == WIRE_CHUNK_SUCCESS ? wire_get_bytes(&reader, reader.rest.size)
                                                        : wire_get_str(&reader);
    }
    cr_assert(wire_read_whole(&reader));
    incoming[answer.body.data - incoming + answer.body.size] = 0;
    return answer;
}

struct bytes from_hex(const char *hex)
{
    static uint8_t bytes[256];
    size_t size = 0;
    for (; *(hex += strspn(hex, " ")); hex += 2) {
        if (hex[0] == 'A') {
            memcpy(bytes + size, (uint8_t[]){0, 0, 0, 1, 'a', 0, 0, 0, 1, '1'}, 10);
            size += 10;
        } else {
            bytes[size++] = strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
        }
    }
    return (struct bytes){bytes, size};
}

void send_hex(int fd, const char *hex)
{
    struct bytes bytes = from_hex(hex);
    send_bytes(fd, bytes.data, bytes.size);
}

static void begin_body(void)
{
    rpc = (struct wire_writer){outgoing, sizeof outgoing, 0};
    wire_begin_rpc(&rpc, WIRE_RPC_REQUEST, 9);
}

struct wire_writer *rpc_begin(int kind, const char *executor)
{
    begin_body();
    wire_put_u8(&rpc, kind);
    wire_put_str(&rpc, bytes_of_string("a"));
    if (executor)
        wire_put_str(&rpc, bytes_of_string(executor));
    return &rpc;
}

void put_strings(struct wire_writer *out, const char *const *strings, size_t count)
{
    wire_put_i32(out, count);
    for (size_t i = 0; i < count; i++)
        wire_put_str(out, bytes_of_string(strings[i]));
}

void rpc_send(int fd)
{
    wire_end_rpc(&rpc, 0);
    cr_assert(rpc.size <= rpc.capacity);
    send_bytes(fd, rpc.data, rpc.size);
}

struct answer rpc_call(int fd)
{
    rpc_send(fd);
    struct answer answer = receive_answer(fd);
    cr_assert(answer.type == -1 || answer.id == 9);
    return answer;
}

struct answer rpc_call_hex(int fd, const char *body)
{
    begin_body();
    wire_put_bytes(&rpc, from_hex(body));
    return rpc_call(fd);
}

struct answer register_dirs(int fd, const char *executor, const char *const *dirs, size_t count)
{
    put_strings(rpc_begin(RPC_REGISTER, executor), dirs, count);
    wire_put_i32(&rpc, 64);
    wire_put_str(&rpc, bytes_of_string("org.apache.spark.shuffle.sort.SortShuffleManager"));
    return rpc_call(fd);
}

const char *absolute(const char *path)
{
    static char paths[8][2 * PATH_MAX];
    static unsigned turn;
    char here[PATH_MAX], *result = paths[turn++ % COUNT_OF(paths)];
    snprintf(result, sizeof paths[0], "%s/%s", getcwd(here, sizeof here), path);
    return result;
}

int dial_registered(void)
{
    int fd = dial();
    const char *dirs[] = {absolute("root/d0"), absolute("root//d1/"), absolute("root/./d2")};
    assert_body(register_dirs(fd, "1", dirs, LOCAL_DIRS), "");
    return fd;
}

int64_t open_fetch(int fd, int64_t first_map, int maps, int begin, int end, bool batch)
{
    wire_put_i32(rpc_begin(RPC_FETCH_BLOCKS, "1"), 0);
    wire_put_i32(&rpc, maps);
    for (int i = 0; i < maps; i++)
        wire_put_i64(&rpc, first_map + i);
    wire_put_i32(&rpc, maps);
    for (int i = 0; i < maps; i++) {
        wire_put_i32(&rpc, batch ? 2 : end - begin);
        for (int partition = begin; partition < (batch ? begin + 1 : end); partition++)
            wire_put_i32(&rpc, partition);
        if (batch)
            wire_put_i32(&rpc, end);
    }
    wire_put_u8(&rpc, batch);
    struct answer answer = rpc_call(fd);
    cr_assert(answer.type == WIRE_RPC_RESPONSE, "%d: %s", answer.type, answer.body.data);
    cr_assert(answer.body.size == 13 && answer.body.data[0] == 3 &&
              (int)load_be32(answer.body.data + 9) == maps * (batch ? 1 : end - begin));
    return load_be64(answer.body.data + 1);
}

void ask_chunks(int fd, int64_t stream, int first, int count)
{
    struct wire_writer out = {outgoing, sizeof outgoing, 0};
    for (int i = 0; i < count; i++) {
        size_t start = wire_begin_frame(&out, WIRE_CHUNK_REQUEST);
        wire_put_i64(&out, stream);
        wire_put_i32(&out, first + i);
        wire_end_frame(&out, start, 0);
    }
    send_bytes(fd, out.data, out.size);
}

void ask_stream(int fd, const char *format, ...)
{
    char id[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(id, sizeof id, format, arguments);
    va_end(arguments);
    struct wire_writer out = {outgoing, sizeof outgoing, 0};
    wire_begin_frame(&out, WIRE_STREAM_REQUEST);
    wire_put_str(&out, bytes_of_string(id));
    wire_end_frame(&out, 0, 0);
    send_bytes(fd, out.data, out.size);
}

struct answer fetch_one(int fd, int64_t map, int partition)
{
    ask_chunks(fd, open_fetch(fd, map, 1, partition, partition + 1, false), 0, 1);
    return receive_answer(fd);
}

void assert_map_bytes(struct answer answer, int64_t salt, uint64_t begin, uint64_t end)
{
    size_t same = 0;
    while (same < answer.body.size && answer.body.data[same] == map_byte(salt, begin + same))
        same++;
    cr_assert((answer.type == WIRE_CHUNK_SUCCESS || answer.type == WIRE_STREAM_RESPONSE) &&
                  answer.body.size == end - begin && same == end - begin,
              "type %d, %zu bytes, %zu right: %.200s", answer.type, answer.body.size, same,
              answer.body.data);
}

void assert_failure(struct answer answer, int type, const char *words)
{
    cr_assert(answer.type == type && strstr((const char *)answer.body.data, words),
              "wanted '%s', got type %d: %.300s", words, answer.type, answer.body.data);
}

void assert_body(struct answer answer, const char *hex)
{
    cr_assert(answer.type == WIRE_RPC_RESPONSE && bytes_equal(answer.body, from_hex(hex)),
              "wanted '%s', got type %d: %.300s", hex, answer.type, answer.body.data);
}
