/*
 * gzip. An inflater can stop and resume anywhere, so it takes the general case. A BGZF member that
 * lies whole in the input, and fits the output, goes to libdeflate.
 */
#include <libdeflate.h>

#include "codec/framing.h"
#include "codec/inflater.h"

/* With libdeflate's tables. */
#define CONTEXT_BYTES (INFLATER_BYTES + 32 * KIB)

struct gzip_decoder {
    struct decoder base;
    struct inflater *inflater;
    struct libdeflate_decompressor *deflate;
    uint8_t head[BGZF_HEADER_BYTES]; /* the start of the member that the inflater is on */
    size_t head_size;                /* 0 between members */
    bool has_output;                 /* of that member */
    bool seen_member;
    bool needs_end_marker; /* BGZF ends with an empty member, so a cut between members shows */
};

static faro_status gzip_open(struct decoder *decoder)
{
    struct gzip_decoder *gzip = (struct gzip_decoder *)decoder;
    TRY(decoder_charge(decoder, CONTEXT_BYTES));
    gzip->deflate = libdeflate_alloc_decompressor();
    gzip->inflater = inflater_open();
    return gzip->deflate && gzip->inflater ? FARO_OK : fail_memory();
}

static void gzip_close(struct decoder *decoder)
{
    struct gzip_decoder *gzip = (struct gzip_decoder *)decoder;
    inflater_close(gzip->inflater);
    libdeflate_free_decompressor(gzip->deflate);
}

static void end_member(struct gzip_decoder *gzip, bool needs_end_marker)
{
    gzip->needs_end_marker = needs_end_marker;
    gzip->seen_member = gzip->base.at_end = true;
    gzip->head_size = 0;
    gzip->has_output = false;
}

/* If this returns false, even for damage, the inflater decodes the member and reports any error. */
static bool inflate_whole_member(struct gzip_decoder *gzip, struct bytes *input, struct room *room)
{
    size_t size = bgzf_member_bytes(*input), used, produced;
    if (size < BGZF_HEADER_BYTES || size > input->size ||
        load_le32(input->data + size - 4) > room->size ||
        libdeflate_gzip_decompress_ex(gzip->deflate, input->data, size, room->data, room->size,
                                      &used, &produced) != LIBDEFLATE_SUCCESS)
        return false;
    take_front(input, used);
    room_advance(room, produced);
    end_member(gzip, produced > 0);
    return true;
}

static faro_status inflate_some(struct gzip_decoder *gzip, struct bytes *input, struct room *room)
{
    struct bytes used = *input;
    size_t room_bytes = room->size;
    bool has_ended = gzip->base.at_end = false;
    TRY(inflater_run(gzip->inflater, &gzip->base, input, room, &has_ended));
    used.size -= input->size;
    decoder_collect(&used, gzip->head, &gzip->head_size, sizeof gzip->head);
    gzip->has_output |= room->size < room_bytes;
    if (has_ended)
        end_member(gzip, gzip->has_output &&
                             bgzf_member_bytes((struct bytes){gzip->head, gzip->head_size}));
    return FARO_OK;
}

/* Tapes and some archivers pad the last member with zeroes, and gunzip lets that pass. */
static faro_status skip_padding(struct gzip_decoder *gzip, struct bytes *input)
{
    if (!gzip->seen_member)
        return decoder_refuse_format(&gzip->base);
    gzip->base.is_closed = true;
    while (input->size)
        if (*take_front(input, 1).data)
            return decoder_refuse_tail(&gzip->base);
    return FARO_OK;
}

static faro_status gzip_run(struct decoder *decoder, struct bytes *input, struct room *room)
{
    struct gzip_decoder *gzip = (struct gzip_decoder *)decoder;
    do {
        if (!gzip->head_size) {
            if (!input->size)
                break;
            if (decoder->is_closed || input->data[0] != (uint8_t)BGZF_PREFIX[0])
                return skip_padding(gzip, input);
            if (inflate_whole_member(gzip, input, room))
                continue;
        }
        TRY(inflate_some(gzip, input, room));
    } while (decoder_goes_on(decoder, *input, *room));
    return FARO_OK;
}

static faro_status gzip_finish(struct decoder *decoder)
{
    struct gzip_decoder *gzip = (struct gzip_decoder *)decoder;
    gzip->seen_member = decoder->is_closed = false;
    if (gzip->needs_end_marker)
        return fail(FARO_E_CORRUPT, "the gzip stream is cut short: BGZF's end marker is missing; "
                                    "if you know it to be whole, pipe it through gunzip");
    return FARO_OK;
}

const struct decoder_method gzip_method = {
    .name = "gzip",
    .state_bytes = sizeof(struct gzip_decoder),
    .open = gzip_open,
    .run = gzip_run,
    .finish = gzip_finish,
    .close = gzip_close,
};
