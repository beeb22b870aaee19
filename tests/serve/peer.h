/* A server under test, files laid out as Spark does, and a plain blocking client. */
#ifndef TESTS_SERVE_PEER_H
#define TESTS_SERVE_PEER_H

#include <signal.h>
#include <unistd.h>

#include "serve/transport/wire.h"
#include "support/support.h"

/* Executor "1" of application "a" has these under root/, with 64 subdirectories. */
#define LOCAL_DIRS 3

/* Runs the block with the flags of each back end that the host allows, in a new directory. */
#define FOR_EACH_BACK_END(flags) for (const char *(flags) = NULL; next_back_end(&(flags));)
bool next_back_end(const char **flags);

/* Waits until `condition` holds, for as long as a loaded machine may need. */
#define AWAIT(condition)                                                                           \
    for (int waited_ms = 0; !(condition); waited_ms += 10, usleep(10000))                          \
    cr_assert(waited_ms < 120000, "never so: %s", #condition)

extern pid_t server_pid;
extern unsigned server_port;

/* Serves root/ on loopback, with files "log" and "metrics". `before` is shell code. */
void serve_after(const char *before, const char *flags, const char *more_flags);
#define serve(flags, more_flags) serve_after("", flags, more_flags)
/* Sends a signal, unless 0, and returns the wait status. */
int serve_end(int signal);
/* The server must exit with 0, which a sanitizer's finding prevents. */
void serve_stop(void);
bool logged(const char *words);
uint64_t metric(const char *name);

/* Where Spark would put the file. Makes its directory. Lasts until the next call. */
const char *spark_path(const char *name);
/* The bytes of a map's data file, which differ for each `salt`. */
uint8_t map_byte(int64_t salt, uint64_t offset);
/* Replaces the files of a map of shuffle 0. */
void write_map(int64_t map, int64_t salt, const uint64_t *offsets, size_t partitions);
void write_index(int64_t map, const uint64_t *offsets, size_t partitions);

struct answer {
    int type; /* -1 when the server has closed the connection */
    int64_t id;
    int32_t chunk;
    struct bytes body; /* or a failure's message; NUL-terminated, until the next answer */
    uint64_t size;     /* of a stream's body, which is read only if it is under 64 MiB */
};

/* Returns -1 if the connection is refused. */
int dial(void);
void send_bytes(int fd, const void *data, size_t size);
bool receive_bytes(int fd, void *data, size_t size);
struct answer receive_answer(int fd);

/* Hexadecimal with spaces anywhere, where "AE" is the application and executor. Until the next. */
struct bytes from_hex(const char *hex);
void send_hex(int fd, const char *hex);

/* Begins an RPC, to be sent by rpc_send() or rpc_call(). A NULL executor is left out. */
struct wire_writer *rpc_begin(int kind, const char *executor);
void put_strings(struct wire_writer *out, const char *const *strings, size_t count);
void rpc_send(int fd);
struct answer rpc_call(int fd);
struct answer rpc_call_hex(int fd, const char *body);

struct answer register_dirs(int fd, const char *executor, const char *const *dirs, size_t count);
/* `path` under the working directory. The last few results last. */
const char *absolute(const char *path);
/* A connection, on which executor "1" has been registered. */
int dial_registered(void);

/* Opens partitions `begin` up to `end` of each of `maps` maps, and returns the stream. */
int64_t open_fetch(int fd, int64_t first_map, int maps, int begin, int end, bool batch);
void ask_chunks(int fd, int64_t stream, int first, int count);
void ask_stream(int fd, const char *format, ...) PRINTF_LIKE(2);
struct answer fetch_one(int fd, int64_t map, int partition);

void assert_map_bytes(struct answer answer, int64_t salt, uint64_t begin, uint64_t end);
void assert_failure(struct answer answer, int type, const char *words);
void assert_body(struct answer answer, const char *hex);

#endif
