/* What encoder.c asks of each codec. */
#ifndef CODEC_ENCODER_METHOD_H
#define CODEC_ENCODER_METHOD_H

#include "codec/encoder.h"

struct encoder_method {
    /* Optional, as a pair. `open` returns NULL if memory ran out. */
    void *(*open)(void);
    void (*close)(void *context);
    /* Compresses `plain`, which is not empty. Returns the size, or 0 if memory ran out. */
    size_t (*put)(void *context, struct bytes plain, uint8_t *out, size_t capacity);
};

faro_status encoder_start(enum codec codec, const struct encoder_method *method,
                          struct budget *budget, struct encoder **encoder);

#endif
