/*
 * How the caller's key and value are stored as one record. Sizes are big-endian 32-bit numbers.
 *
 *     key-value         | size of the rest | key size | key | value |
 *     length-prefixed   | value size | value |
 *     delimited         | value | delimiter |
 *     fixed, raw        | value |
 */
#ifndef FORMAT_FRAMING_H
#define FORMAT_FRAMING_H

#include "base/bytes.h"
#include "base/status.h"

#define FRAME_SIZE_BYTES sizeof(uint32_t)

struct framing {
    faro_framing kind;
    uint8_t delimiter;
    uint32_t value_bytes; /* when fixed */
};

static inline faro_bytes bytes_public(struct bytes bytes)
{
    return (faro_bytes){bytes.data, bytes.size};
}

/* memcpy(), but for empty strings at NULL. */
static inline void bytes_store(uint8_t *to, faro_bytes from)
{
    if (from.size)
        memcpy(to, from.data, from.size);
}

/* The bytes before the value. */
static inline size_t framing_head(const struct framing *framing, size_t key_size)
{
    if (framing->kind == FARO_FRAMING_KEY_VALUE)
        return 2 * FRAME_SIZE_BYTES + key_size;
    return framing->kind == FARO_FRAMING_LENGTH_PREFIXED ? FRAME_SIZE_BYTES : 0;
}

/* All the bytes but the value. */
static inline size_t framing_overhead(const struct framing *framing, size_t key_size)
{
    return framing_head(framing, key_size) + (framing->kind == FARO_FRAMING_DELIMITED);
}

/* Completes the record at `frame`, whose value is in place, unless it could not be read back. */
static inline faro_status framing_seal(const struct framing *framing, uint8_t *frame,
                                       faro_bytes key, size_t value_size)
{
    switch (framing->kind) {
    case FARO_FRAMING_KEY_VALUE:
        store_be32(frame, FRAME_SIZE_BYTES + key.size + value_size);
        store_be32(frame + FRAME_SIZE_BYTES, key.size);
        bytes_store(frame + 2 * FRAME_SIZE_BYTES, key);
        break;
    case FARO_FRAMING_LENGTH_PREFIXED:
        store_be32(frame, value_size);
        break;
    case FARO_FRAMING_DELIMITED:
        if (memchr(frame, framing->delimiter, value_size))
            return fail(FARO_E_INPUT, "a value contains the delimiter; choose another framing");
        frame[value_size] = framing->delimiter;
        break;
    case FARO_FRAMING_FIXED:
        if (value_size != framing->value_bytes)
            return fail(FARO_E_INPUT, "a value has %zu bytes where `value_bytes` is %u", value_size,
                        framing->value_bytes);
        break;
    case FARO_FRAMING_RAW:
        break;
    }
    return FARO_OK;
}

/* Takes a whole record apart. False if its key does not lie within it. */
static inline bool framing_split(const struct framing *framing, struct bytes frame,
                                 faro_record *record)
{
    record->key = (faro_bytes){frame.data, 0};
    if (framing->kind == FARO_FRAMING_KEY_VALUE) {
        if (frame.size < 2 * FRAME_SIZE_BYTES)
            return false;
        record->key = (faro_bytes){frame.data + 2 * FRAME_SIZE_BYTES,
                                   load_be32(frame.data + FRAME_SIZE_BYTES)};
    }
    size_t overhead = framing_overhead(framing, record->key.size);
    if (overhead > frame.size)
        return false;
    record->value =
        (faro_bytes){frame.data + framing_head(framing, record->key.size), frame.size - overhead};
    return true;
}

#endif
