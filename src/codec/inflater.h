/*
 * Decodes gzip members from input that may be cut anywhere. A build links one of two versions.
 * ISA-L is about twice as fast as zlib, but Debian has it only as a shared library. So libfaro.a,
 * which must serve `cc -static`, has inflater_zlib.c, and all else has inflater_isal.c.
 */
#ifndef CODEC_INFLATER_H
#define CODEC_INFLATER_H

#include "codec/decoder_method.h"

/* The most that either holds. */
#define INFLATER_BYTES (96 * KIB)

struct inflater;

/* NULL if there is no memory. */
struct inflater *inflater_open(void);
/* Takes NULL. */
void inflater_close(struct inflater *inflater);

/*
 * Decodes until the input or the room is used up, or the member ends, which sets *has_ended. It is
 * then ready for another member. `decoder` is only for error messages.
 */
faro_status inflater_run(struct inflater *inflater, const struct decoder *decoder,
                         struct bytes *input, struct room *room, bool *has_ended);

#endif
