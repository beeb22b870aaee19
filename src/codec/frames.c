#include "codec/frames.h"

#define ZSTD_STATIC_LINKING_ONLY /* ZSTD_getFrameHeader(), ZSTD_decompressBound() */
#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "codec/framing.h"

/* pzstd puts a skippable frame of 4 bytes before each frame, and states no sizes of contents. */
#define PZSTD_PREFIX "\x50\x2a\x4d\x18\4\0\0\0"
/* What its frames hold, in windows. */
#define PZSTD_WINDOWS 4

/* The last member is left to the stream's decoder, which checks that it is the end marker. */
static struct frame measure_bgzf(struct bytes stored)
{
    if (stored.size < BGZF_HEADER_BYTES)
        return (struct frame){.kind = FRAME_CUT};
    size_t size = bgzf_member_bytes(stored);
    if (size < BGZF_HEADER_BYTES + BGZF_FOOTER_BYTES)
        return (struct frame){.kind = FRAME_OTHER};
    if (stored.size < size + BGZF_HEADER_BYTES)
        return (struct frame){.kind = FRAME_CUT};
    take_front(&stored, size);
    return (struct frame){bgzf_member_bytes(stored) ? FRAME_WHOLE : FRAME_OTHER, size,
                          load_le32(stored.data - sizeof(uint32_t))};
}

static struct frame measure_zstd(struct bytes stored, size_t window_limit_bytes)
{
    ZSTD_frameHeader header;
    size_t wanted = ZSTD_getFrameHeader(&header, stored.data, stored.size);
    if (wanted)
        return (struct frame){.kind = ZSTD_isError(wanted) ? FRAME_OTHER : FRAME_CUT};
    bool is_skipped = header.frameType == ZSTD_skippableFrame;
    if (!is_skipped &&
        (header.dictID || MIN(header.windowSize, header.frameContentSize) > window_limit_bytes))
        return (struct frame){.kind = FRAME_OTHER};
    size_t size = ZSTD_findFrameCompressedSize(stored.data, stored.size);
    /* Without a size in the header, the bound is that of as many full blocks. */
    if (!ZSTD_isError(size))
        return (struct frame){FRAME_WHOLE, size, ZSTD_decompressBound(stored.data, size)};
    if (ZSTD_getErrorCode(size) != ZSTD_error_srcSize_wrong)
        return (struct frame){.kind = FRAME_OTHER};
    bool has_size = !is_skipped && header.frameContentSize != ZSTD_CONTENTSIZE_UNKNOWN;
    return (struct frame){FRAME_CUT, 0, has_size ? header.frameContentSize : 0};
}

struct frame frame_measure(enum codec codec, struct bytes stored, size_t window_limit_bytes)
{
    return codec == CODEC_GZIP ? measure_bgzf(stored) : measure_zstd(stored, window_limit_bytes);
}

uint64_t frame_usual_bytes(enum codec codec, struct bytes head)
{
    if (codec == CODEC_GZIP)
        return bgzf_member_bytes(head) ? BGZF_PLAIN_BYTES : 0;
    bool is_pzstd = head.size >= sizeof PZSTD_PREFIX &&
                    memcmp(head.data, PZSTD_PREFIX, sizeof PZSTD_PREFIX - 1) == 0;
    /* A table's header may have a frame of its own, which says nothing of the others. */
    struct frame frame;
    while ((frame = measure_zstd(head, SIZE_MAX)).kind == FRAME_WHOLE)
        take_front(&head, frame.stored_bytes);
    ZSTD_frameHeader header;
    if (is_pzstd && ZSTD_getFrameHeader(&header, head.data, head.size) == 0)
        return PZSTD_WINDOWS * header.windowSize;
    return frame.plain_bytes;
}

static faro_status decode_bgzf(struct bytes stored, uint8_t *out, size_t capacity, size_t *produced,
                               bool *is_sound)
{
    struct libdeflate_decompressor *context = libdeflate_alloc_decompressor();
    if (!context)
        return fail_memory();
    for (*is_sound = true; *is_sound && stored.size;) {
        struct bytes member = take_front(&stored, bgzf_member_bytes(stored));
        size_t used = 0, size = 0;
        *is_sound = libdeflate_gzip_decompress_ex(context, member.data, member.size,
                                                  out + *produced, capacity - *produced, &used,
                                                  &size) == LIBDEFLATE_SUCCESS &&
                    used == member.size;
        *produced += size;
    }
    libdeflate_free_decompressor(context);
    return FARO_OK;
}

static faro_status decode_zstd(struct bytes stored, uint8_t *out, size_t capacity, size_t *produced,
                               bool *is_sound)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return fail_memory();
    *produced = ZSTD_decompressDCtx(context, out, capacity, stored.data, stored.size);
    *is_sound = !ZSTD_isError(*produced);
    ZSTD_freeDCtx(context);
    return FARO_OK;
}

faro_status frames_decode(enum codec codec, struct budget *budget, struct bytes stored,
                          uint8_t *out, size_t capacity, size_t *produced, bool *is_sound)
{
    *produced = 0;
    TRY(budget_charge(budget, FRAMES_CONTEXT_BYTES));
    faro_status status = (codec == CODEC_GZIP ? decode_bgzf : decode_zstd)(stored, out, capacity,
                                                                           produced, is_sound);
    budget_release(budget, FRAMES_CONTEXT_BYTES);
    return status;
}
