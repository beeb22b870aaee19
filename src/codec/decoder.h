/*
 * Streaming decompression: each codec's members or frames, as many as follow one another.
 * A stream that is damaged or cut short fails with FARO_E_CORRUPT. Messages name no file: add the
 * place with fail_at(). One thread uses a decoder at a time.
 *
 *     open, { { run }, finish }, close
 */
#ifndef CODEC_DECODER_H
#define CODEC_DECODER_H

#include "base/memory.h"

enum codec {
    CODEC_NONE,
    CODEC_GZIP,
    CODEC_ZSTD,
    CODEC_LZ4, /* as Spark frames it, for segments */
    CODEC_XZ,
    CODEC_BZIP2,
    CODEC_LZ4_FRAME, /* as the lz4 tool does, for files */
    CODEC_SNAPPY,    /* as Spark frames it, for segments; it has no decoder */
};

/*
 * By the ending .gz, .bgz, .zst, .xz, .bz2 or .lz4, in any letter case. *stem_size, if wanted, is
 * the length of `name` without that ending.
 */
enum codec codec_of_name(const char *name, size_t *stem_size);
/* Where a compression suffix starts, in any letter case, or else the end of `path`. */
const char *codec_suffix_start(const char *path);

/* The largest window that leaves a job enough memory. `memory_bytes` is 64 MiB or more. */
size_t decoder_window_limit(size_t memory_bytes);
/* The window of a stream that starts with `head`, for planning: a later frame may want more. */
size_t decoder_window_bytes(enum codec codec, struct bytes head);

struct decoder;

/*
 * `codec` is not CODEC_NONE. A window beyond `window_limit_bytes` fails with FARO_E_LIMIT.
 * Memory is charged as the stream calls for it: its window, and up to 512 KiB more.
 */
faro_status decoder_open(enum codec codec, struct budget *budget, size_t window_limit_bytes,
                         struct decoder **decoder);
/* Takes NULL. */
void decoder_close(struct decoder *decoder);

/*
 * Decodes from the front of *input, which may be cut anywhere, and advances it. When *produced is
 * less than `capacity`, *input is used up and nothing is held back: bring more, or finish.
 * Otherwise call again, even with an empty *input. `capacity` is not 0.
 */
faro_status decoder_run(struct decoder *decoder, struct bytes *input, uint8_t *out, size_t capacity,
                        size_t *produced);

/*
 * For the codecs of codec/frames.h. The first makes decoder_run() also return at each frame's end,
 * whatever is left of *input. Whole frames may be left out of the input there.
 */
void decoder_stop_between_frames(struct decoder *decoder, bool stops);
bool decoder_is_between_frames(const struct decoder *decoder);

/*
 * Says that the input has ended, and fails unless the stream ended there too; no bytes at all are
 * not a stream. After success the decoder is ready for another.
 */
faro_status decoder_finish(struct decoder *decoder);

#endif
