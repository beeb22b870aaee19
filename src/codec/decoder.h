/*
 * Streaming decompression: gzip of many members, zstd of many frames, and lz4 as Spark frames it.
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
    CODEC_LZ4
};

/*
 * By the ending .gz, .bgz or .zst, in any letter case. *stem_size, if wanted, is the length of
 * `name` without that ending.
 */
enum codec codec_of_name(const char *name, size_t *stem_size);
/* Where a compression suffix starts, in any letter case, or else the end of `path`. */
const char *codec_suffix_start(const char *path);

struct decoder;

/*
 * `codec` is not CODEC_NONE. A zstd window or lz4 block beyond `window_limit_bytes` fails with
 * FARO_E_LIMIT. Memory is charged as the stream calls for it: its window, and up to 512 KiB more.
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
 * Says that the input has ended, and fails unless the stream ended there too; no bytes at all are
 * not a stream. After success the decoder is ready for another.
 */
faro_status decoder_finish(struct decoder *decoder);

#endif
