/*
 * Scalars: the binary values of typed rows (format/row.h), and the numbers and text they stand for.
 *
 * A value's width is that of its bytes. Integers are little-endian, unless a kind says otherwise.
 */
#ifndef FORMAT_SCALAR_H
#define FORMAT_SCALAR_H

#include "format/decimal.h"

enum scalar_kind {
    SCALAR_BINARY,
    SCALAR_STRING,
    SCALAR_UUID,
    SCALAR_INTERVAL, /* as Arrow has it, in 8 or 16 bytes */
    SCALAR_BOOL,     /* one byte, 0 or 1 */

    SCALAR_INT,
    SCALAR_UINT,
    SCALAR_FLOAT,      /* IEEE 754, of 2, 4 or 8 bytes */
    SCALAR_DECIMAL,    /* a signed integer, over ten to the `scale` */
    SCALAR_DECIMAL_BE, /* the same, big-endian */

    SCALAR_DATE,      /* days since 1970 */
    SCALAR_TIME,      /* seconds since midnight, times ten to the `scale` */
    SCALAR_TIMESTAMP, /* seconds since 1970 in an unstated time zone, likewise */
    SCALAR_INSTANT,   /* the same in UTC */
    SCALAR_INT96,     /* nanoseconds since midnight in 8 bytes, then the Julian day in 4 */
};

struct scalar_type {
    uint8_t kind; /* an enum scalar_kind */
    int8_t scale;
};

/* Whoever reads a file refuses a wider decimal. */
#define SCALAR_DECIMAL_BYTES_MAX 32
/* The most that the functions below write. */
#define SCALAR_TEXT_BYTES 256

static inline bool scalar_is_number(struct scalar_type type)
{
    return type.kind >= SCALAR_INT && type.kind <= SCALAR_DECIMAL_BE;
}

static inline bool scalar_is_temporal(struct scalar_type type)
{
    return type.kind >= SCALAR_DATE;
}

/* Of 1 to 8 bytes, which are followed by slack. */
static inline int64_t scalar_load_signed(struct bytes value)
{
    unsigned unused_bits = 64 - 8 * value.size;
    return (int64_t)(load_le64(value.data) << unused_bits) >> unused_bits;
}

/* Since 1970. */
__int128 scalar_int96_nanoseconds(struct bytes value);

struct interval {
    int32_t months, days;
    int64_t nanoseconds;
};

static inline struct interval scalar_interval(struct bytes value)
{
    int32_t first = (int32_t)load_le32(value.data), second = (int32_t)load_le32(value.data + 4);
    return value.size == 8 ? (struct interval){0, first, second * INT64_C(1000000)}
                           : (struct interval){first, second, (int64_t)load_le64(value.data + 8)};
}

/* FINITE unless it is an infinite float, or NaN. */
enum nonfinite scalar_nonfinite(struct scalar_type type, struct bytes value);

/*
 * A finite number, or the seconds of a temporal value, as a decimal whose digits are put in
 * `digits`. A float has the fewest digits that read back as the same float.
 */
struct decimal scalar_decimal(struct scalar_type type, struct bytes value,
                              uint8_t digits[SCALAR_TEXT_BYTES]);
/* decimal_encode() of that, several times faster. */
uint8_t *scalar_encode(struct scalar_type type, struct bytes value, uint8_t *out);

/*
 * The text of any kind but binary and string: true, -1.50, 0.1, NaN, 2024-02-29, 23:59:59.5,
 * 2024-02-29T23:59:59Z, P1M2DT3.5S. Returns the end.
 */
uint8_t *scalar_print(struct scalar_type type, struct bytes value, uint8_t *out);

#endif
