/* Converts other encodings to UTF-8, and line ends that are a lone CR to LF. */
#ifndef SOURCE_TEXT_DECODING_H
#define SOURCE_TEXT_DECODING_H

#include <iconv.h>

#include "base/memory.h"
#include "format/scan.h"

/* The memory that an open transcoder takes. */
#define TRANSCODER_BYTES (256 * KIB)

/* Gives fewer than `size` bytes only at the end. */
typedef faro_status text_read_fn(void *context, uint8_t *data, size_t size, size_t *done);

/* All zeroes is a closed one. */
struct transcoder {
    const char *encoding; /* NULL unless open */
    iconv_t iconv;
    struct region buffer;
    struct bytes encoded, decoded; /* within the buffer, and not yet passed on */
    bool ended, invalid;
};

/*
 * `head` has been read already, and is at most a quarter of TRANSCODER_BYTES. Close the transcoder
 * after a failure too.
 */
faro_status transcoder_open(struct transcoder *transcoder, const char *encoding,
                            struct budget *budget, struct bytes head, bool ended);
void transcoder_close(struct transcoder *transcoder);
/* Gives fewer than `size` bytes only at the end. *done is also set after a failure. */
faro_status transcoder_read(struct transcoder *transcoder, text_read_fn *read, void *context,
                            uint8_t *data, size_t size, size_t *done);

/* What one call of line_ends_convert() hands to the next. Zeroes at first. */
struct line_ends {
    enum quoting quoting;
    bool after_cr;
};

/* Whether `head`, the start of an input, has lone CRs for line ends. */
bool line_ends_are_cr(const struct format *format, struct bytes head, bool is_all);
/* Turns CR and CRLF into LF, except within CSV's quotes. Returns the new size. */
size_t line_ends_convert(struct line_ends *state, const struct format *format, uint8_t *text,
                         size_t size);

#endif
