#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#include "codec/inflater.h"

#define RESERVED_FLAGS 0xe0

struct inflater {
    struct inflate_state state;
    /* isal_inflate() could read the header itself, but forgets its flags when input runs out. */
    struct isal_gzip_header header;
    bool has_header;
};
_Static_assert(sizeof(struct inflater) <= INFLATER_BYTES, "the budget covers an inflater");

static void begin_member(struct inflater *inflater)
{
    isal_inflate_init(&inflater->state);
    inflater->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
    inflater->header = (struct isal_gzip_header){0};
    inflater->has_header = false;
}

struct inflater *inflater_open(void)
{
    struct inflater *inflater = malloc(sizeof *inflater);
    if (inflater)
        begin_member(inflater);
    return inflater;
}

void inflater_close(struct inflater *inflater)
{
    free(inflater);
}

/* In zlib's words, so that both versions say much the same. */
static const char *cause_of(const struct inflater *inflater, int result)
{
    switch (result) {
    case ISAL_INVALID_WRAPPER:
        return "incorrect header check";
    case ISAL_UNSUPPORTED_METHOD:
        return "unknown compression method";
    case ISAL_INVALID_LOOKBACK:
        return "invalid distance too far back";
    case ISAL_INCORRECT_CHECKSUM:
        return inflater->has_header ? "incorrect data check" : "header crc mismatch";
    default:
        return "invalid data";
    }
}

faro_status inflater_run(struct inflater *inflater, const struct decoder *decoder,
                         struct bytes *input, struct room *room, bool *has_ended)
{
    struct inflate_state *state = &inflater->state;
    state->next_in = (uint8_t *)input->data;
    state->avail_in = MIN(input->size, INT32_MAX);
    state->next_out = room->data;
    state->avail_out = MIN(room->size, INT32_MAX);
    int result =
        inflater->has_header ? ISAL_DECOMP_OK : isal_read_gzip_header(state, &inflater->header);
    if (inflater->header.flags & RESERVED_FLAGS)
        return decoder_refuse_damage(decoder, "unknown header flags set");
    if (result == ISAL_DECOMP_OK) {
        inflater->has_header = true;
        result = isal_inflate(state);
    }
    take_front(input, state->next_in - input->data);
    room_advance(room, state->next_out - room->data);
    if (result < 0)
        return decoder_refuse_damage(decoder, cause_of(inflater, result));

    *has_ended = state->block_state == ISAL_BLOCK_FINISH;
    if (*has_ended)
        begin_member(inflater);
    return FARO_OK;
}
