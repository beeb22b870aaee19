/* What the load client's commands share: the shape of a shuffle, frames, and connections. */
#ifndef PERF_LOAD_PROTOCOL_H
#define PERF_LOAD_PROTOCOL_H

#include "../tool.h"
#include "serve/client/handshake.h"
#include "serve/transport/wire.h"

#define APP "load"
#define SUB_DIRS 64
#define SILENCE_MS 120000 /* as in Spark */
#define RECEIVE_BYTES (256 * KIB)
/* A prime, so that bytes from a wrong page differ, and small enough to stay in the cache. */
#define PATTERN_BYTES 131071
/* Every reply begins with a length, a type, an id and a 32-bit number. */
#define HEAD_BYTES 21

extern struct shape {
    uint64_t shuffle, maps, partitions, block_bytes;
} shape;

extern struct security security;
extern uint8_t pattern[PATTERN_BYTES];

struct output {
    uint8_t *data;
    size_t size, sent, capacity;
};

double now(void);
void *resize(void *memory, size_t size);
/* A block is the pattern, round and round, from this place. */
uint64_t pattern_start(uint64_t map, uint64_t partition);

void put(struct output *output, const void *data, size_t size);
void put_number(struct output *output, uint64_t number, size_t size);
void put_text(struct output *output, const char *text);
void put_head(struct output *output, enum wire_type type, uint64_t id, uint32_t number);
/* Up to the application's id. Returns where the frame begins, for end_rpc(). */
size_t begin_rpc(struct output *output, uint64_t request, uint8_t kind);
void end_rpc(struct output *output, size_t start);

/* Authenticates too, if `security` asks for it. */
struct transport connect_to(const char *port);
/* Neither waits. Receiving gives 0 if nothing has arrived. */
void send_some(struct transport *transport, struct output *output);
size_t receive_some(struct transport *transport, uint8_t *data, size_t size);
/* Waits until it can receive, or send what is left of `output`. */
void await(const struct transport *transport, const struct output *output);
/* Sends `output` and waits for one RPC's response. The caller frees its body. */
struct bytes call(struct transport *transport, struct output *output);

/* The commands, given the arguments that follow the shape. */
void fetch_all(const char *port, char **arguments);
void push_all(const char *port, char **arguments);

#endif
