#include "codec/decoder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "codec/decoder_method.h"

/* A window may have three quarters of what the budget holds beyond this. */
#define JOB_LEAST_BYTES (48 * MIB)
/* The largest window of zstd's ordinary levels, and xz's default. */
#define USUAL_WINDOW_BYTES (8 * MIB)

enum codec codec_of_name(const char *name, size_t *stem_size)
{
    static const struct {
        const char *ending;
        enum codec codec;
    } endings[] = {{".gz", CODEC_GZIP}, {".bgz", CODEC_GZIP},  {".zst", CODEC_ZSTD},
                   {".xz", CODEC_XZ},   {".bz2", CODEC_BZIP2}, {".lz4", CODEC_LZ4_FRAME}};

    const char *dot = strrchr(name, '.');
    enum codec codec = CODEC_NONE;
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcasecmp(dot, endings[i].ending) == 0)
            codec = endings[i].codec;
    if (stem_size)
        *stem_size = codec == CODEC_NONE ? strlen(name) : (size_t)(dot - name);
    return codec;
}

const char *codec_suffix_start(const char *path)
{
    size_t stem_size;
    codec_of_name(path, &stem_size);
    return path + stem_size;
}

faro_status decoder_open(enum codec codec, struct budget *budget, size_t window_limit_bytes,
                         struct decoder **result)
{
    static const struct decoder_method *const methods[] = {
        [CODEC_GZIP] = &gzip_method,   [CODEC_ZSTD] = &zstd_method,
        [CODEC_LZ4] = &lz4_method,     [CODEC_XZ] = &xz_method,
        [CODEC_BZIP2] = &bzip2_method, [CODEC_LZ4_FRAME] = &lz4_frame_method};

    const struct decoder_method *method = methods[codec];
    struct decoder *decoder = calloc(1, method->state_bytes);
    if (!decoder)
        return fail_memory();
    decoder->method = method;
    decoder->budget = budget;
    decoder->window_limit_bytes = window_limit_bytes;

    faro_status status = method->open ? method->open(decoder) : FARO_OK;
    if (status == FARO_OK)
        *result = decoder;
    else
        decoder_close(decoder);
    return status;
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    decoder->method->close(decoder);
    if (decoder->charged_bytes)
        budget_release(decoder->budget, decoder->charged_bytes);
    free(decoder);
}

faro_status decoder_run(struct decoder *decoder, struct bytes *input, uint8_t *out, size_t capacity,
                        size_t *produced)
{
    static const uint8_t nothing[1];
    if (!input->data)
        input->data = nothing;
    decoder->begun |= input->size > 0;

    struct room room = {out, capacity};
    faro_status status = decoder->method->run(decoder, input, &room);
    *produced = capacity - room.size;
    return status;
}

void decoder_stop_between_frames(struct decoder *decoder, bool stops)
{
    decoder->stops_between_frames = stops;
}

bool decoder_is_between_frames(const struct decoder *decoder)
{
    return decoder->at_end && !decoder->is_closed;
}

faro_status decoder_finish(struct decoder *decoder)
{
    const struct decoder_method *method = decoder->method;
    if (!decoder->begun)
        return fail(FARO_E_CORRUPT, "the %s stream is cut short: it has no bytes", method->name);
    if (!decoder->at_end)
        return decoder_refuse_cut(decoder);
    decoder->begun = decoder->at_end = false;
    return method->finish ? method->finish(decoder) : FARO_OK;
}

size_t decoder_window_limit(size_t memory_bytes)
{
    return (memory_bytes - JOB_LEAST_BYTES) / 4 * 3;
}

size_t decoder_window_bytes(enum codec codec, struct bytes head)
{
    if (codec == CODEC_GZIP)
        return 0;
    /* A decoder that may have no window stops at the first header, and takes no memory for it. */
    struct budget budget = {.limit_bytes = SIZE_MAX};
    struct decoder *decoder;
    if (decoder_open(codec, &budget, 0, &decoder) != FARO_OK)
        return USUAL_WINDOW_BYTES;
    size_t produced;
    (void)decoder_run(decoder, &head, (uint8_t[1]){0}, 1, &produced);
    size_t window_bytes = decoder->window_bytes ?: USUAL_WINDOW_BYTES;
    decoder_close(decoder);
    return window_bytes;
}

faro_status decoder_charge(struct decoder *decoder, size_t bytes)
{
    if (bytes > decoder->charged_bytes) {
        TRY(budget_charge(decoder->budget, bytes - decoder->charged_bytes));
        decoder->charged_bytes = bytes;
    }
    return FARO_OK;
}

faro_status decoder_charge_window(struct decoder *decoder, uint64_t window_bytes,
                                  size_t context_bytes)
{
    decoder->window_bytes = window_bytes;
    if (window_bytes > decoder->window_limit_bytes)
        return decoder_refuse_window(decoder, window_bytes);
    faro_status status = decoder_charge(decoder, window_bytes + context_bytes);
    /* Other windows may be in the way, as in a merge. */
    if (status == FARO_E_MEMORY && window_bytes >= USUAL_WINDOW_BYTES)
        decoder_refuse_window(decoder, window_bytes);
    return status;
}

bool decoder_collect(struct bytes *input, uint8_t *buffer, size_t *held, size_t wanted)
{
    if (*held < wanted) {
        struct bytes front = take_front(input, wanted - *held);
        memcpy(buffer + *held, front.data, front.size);
        *held += front.size;
    }
    return *held >= wanted;
}

faro_status decoder_refuse_format(const struct decoder *decoder)
{
    return fail(FARO_E_CORRUPT, "not in %s format; if it is not compressed, rename it",
                decoder->method->name);
}

faro_status decoder_refuse_cut(const struct decoder *decoder)
{
    return fail(FARO_E_CORRUPT, "the %s stream is cut short; copy or make it again",
                decoder->method->name);
}

faro_status decoder_refuse_tail(const struct decoder *decoder)
{
    return decoder_refuse_damage(decoder, "other bytes follow its end");
}

faro_status decoder_refuse_damage(const struct decoder *decoder, const char *cause)
{
    return fail(FARO_E_CORRUPT, "the %s stream is damaged (%s); copy or make it again",
                decoder->method->name, cause);
}

faro_status decoder_refuse_window(const struct decoder *decoder, uint64_t window_bytes)
{
    /* The inverse of decoder_window_limit(), for this window and all else that is held. */
    uint64_t needed_mib = howmany(window_bytes + decoder->budget->used_bytes, MIB);
    uint64_t budget_mib = round_up(howmany(4 * needed_mib, 3) + JOB_LEAST_BYTES / MIB, 32);
    return fail(FARO_E_LIMIT,
                "the %s stream needs a window of %s; decompress it into a pipe, or use {memory} "
                "%" PRIu64 "M",
                decoder->method->name, size_text(window_bytes).text, budget_mib);
}
