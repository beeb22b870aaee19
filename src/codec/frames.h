/*
 * Frames that can be decoded apart from their stream, and so on any thread: zstd's frames, and the
 * members of BGZF. Whatever is unusual or wrong is left to the stream's decoder, which can say why.
 */
#ifndef CODEC_FRAMES_H
#define CODEC_FRAMES_H

#include "codec/decoder.h"

/* What frames_decode() holds of the budget while it runs. */
#define FRAMES_CONTEXT_BYTES (192 * KIB)

struct frame {
    enum {
        FRAME_WHOLE,
        FRAME_CUT,   /* more bytes may make it whole */
        FRAME_OTHER, /* for the stream's decoder */
    } kind;
    size_t stored_bytes;  /* of a whole one */
    uint64_t plain_bytes; /* of a whole one: the most that it holds; of a cut one: the least */
};

static inline bool codec_has_frames(enum codec codec)
{
    return codec == CODEC_GZIP || codec == CODEC_ZSTD;
}

/* Describes the frame that `stored` starts with, from its headers alone. */
struct frame frame_measure(enum codec codec, struct bytes stored, size_t window_limit_bytes);

/* A guess at what each frame holds, from the first bytes of a stream, or 0 if they do not say. */
uint64_t frame_usual_bytes(enum codec codec, struct bytes head);

/*
 * Decodes whole frames into `out`, whose `capacity` is the sum of their `plain_bytes`. If they are
 * damaged, it sets *is_sound to false and does not fail.
 */
faro_status frames_decode(enum codec codec, struct budget *budget, struct bytes stored,
                          uint8_t *out, size_t capacity, size_t *produced, bool *is_sound);

#endif
