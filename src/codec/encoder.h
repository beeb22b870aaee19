/*
 * Compression in pieces that stand alone, so that workers compress independently and their pieces
 * concatenate into one stream: BGZF (which gunzip and tabix both read), Spark's lz4 or snappy
 * blocks, or the other codecs' own frames, with checksums. One thread uses an encoder at a time.
 */
#ifndef CODEC_ENCODER_H
#define CODEC_ENCODER_H

#include "codec/decoder.h"

/* Longer pieces compress hardly any better. */
#define ENCODER_PIECE_BYTES MIB

struct encoder;

/* Levels go from 1 up to this, which is 0 if there are none. Level 0 is a fast default. */
unsigned encoder_level_max(enum codec codec);
/* zstd also has levels below 0, which are faster still. */
#define ENCODER_ZSTD_LEVEL_MIN (-131072)

/* `codec` is not CODEC_NONE. Charges encoder_memory_bytes() to the budget. */
faro_status encoder_open(enum codec codec, int level, struct budget *budget,
                         struct encoder **encoder);
/* The same for the codecs of segments alone, so that the caller need link no other library. */
faro_status encoder_open_segment(enum codec codec, int level, struct budget *budget,
                                 struct encoder **encoder);
/* Takes NULL. */
void encoder_close(struct encoder *encoder);
/* At most 3 MiB at level 0 and 18 MiB at any other; 0 for CODEC_NONE. */
size_t encoder_memory_bytes(enum codec codec, int level);

/* The most that `size` bytes can become. */
size_t encoder_bound(enum codec codec, size_t size);
/*
 * Makes one piece of `plain`, of any length, in `out`, which holds its bound. Empty stays empty.
 * For CODEC_SNAPPY, SLACK_BYTES follow `plain`.
 */
faro_status encoder_run(struct encoder *encoder, struct bytes plain, uint8_t *out,
                        size_t *produced);

/*
 * What must follow a file's last piece: static bytes, perhaps none. `empty` says that there was no
 * piece. Segments need no trailer.
 */
struct bytes encoder_trailer(enum codec codec, bool empty);

/* For encoder_file.c: what encoder.c needs from each codec. */
struct encoder_method {
    /* Optional, as a pair. `open` returns NULL if memory ran out. */
    void *(*open)(int level);
    void (*close)(void *context);
    /* Compresses `plain`, which is not empty. Returns the size, or 0 if memory ran out. */
    size_t (*put)(void *context, int level, struct bytes plain, uint8_t *out, size_t capacity);
};

faro_status encoder_start(enum codec codec, int level, const struct encoder_method *method,
                          struct budget *budget, struct encoder **encoder);

#endif
