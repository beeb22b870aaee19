#define ZLIB_CONST
#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

#include "codec/inflater.h"

#define EXPECT_GZIP_HEADER 16

/* Here an inflater is just a z_stream. */
struct inflater *inflater_open(void)
{
    z_stream *zlib = calloc(1, sizeof *zlib);
    if (zlib && inflateInit2(zlib, MAX_WBITS + EXPECT_GZIP_HEADER) == Z_OK)
        return (struct inflater *)zlib;
    free(zlib);
    return NULL;
}

void inflater_close(struct inflater *inflater)
{
    if (inflater)
        inflateEnd((z_stream *)inflater);
    free(inflater);
}

faro_status inflater_run(struct inflater *inflater, const struct decoder *decoder,
                         struct bytes *input, struct room *room, bool *has_ended)
{
    z_stream *zlib = (z_stream *)inflater;
    zlib->next_in = input->data;
    zlib->avail_in = MIN(input->size, UINT_MAX);
    zlib->next_out = room->data;
    zlib->avail_out = MIN(room->size, UINT_MAX);
    int result = inflate(zlib, Z_NO_FLUSH);
    take_front(input, zlib->next_in - input->data);
    room_advance(room, zlib->next_out - room->data);

    *has_ended = result == Z_STREAM_END;
    if (*has_ended)
        inflateReset(zlib);
    else if (result == Z_MEM_ERROR)
        return fail_memory();
    else if (result != Z_OK && result != Z_BUF_ERROR)
        return decoder_refuse_damage(decoder, zlib->msg ? zlib->msg : "invalid data");
    return FARO_OK;
}
