/*
 * Arrow's types, and the cells of typed rows that stand for their values.
 *
 * A cell has the shape that Parquet gives the value, so all that works on Parquet's rows works on
 * Arrow's. What that shape cannot tell is kept with the schema's node, as a description.
 */
#ifndef FORMAT_ARROW_TYPE_H
#define FORMAT_ARROW_TYPE_H

#include "format/arrow/abi.h"
#include "format/row_schema.h"

#define ARROW_VIEW_BYTES 16
#define ARROW_VIEW_INLINE_BYTES 12
#define MILLISECONDS_PER_DAY 86400000

enum arrow_layout {
    ARROW_NULL,
    ARROW_BITS,
    ARROW_FIXED,
    ARROW_BINARY,
    ARROW_VIEW,

    ARROW_STRUCT,
    ARROW_LIST, /* or a map */
    ARROW_LIST_VIEW,
    ARROW_FIXED_LIST,
};

/* Views have one more for each buffer of their text. */
static inline int arrow_buffer_count(enum arrow_layout layout)
{
    static const int counts[] = {
        [ARROW_BITS] = 2,   [ARROW_FIXED] = 2, [ARROW_BINARY] = 3,    [ARROW_VIEW] = 3,
        [ARROW_STRUCT] = 1, [ARROW_LIST] = 2,  [ARROW_LIST_VIEW] = 3, [ARROW_FIXED_LIST] = 1};
    return counts[layout];
}

/* How a cell differs from a value of fixed width. */
enum cell_form {
    CELL_SAME,
    CELL_SIGNED,       /* an integer of another width */
    CELL_UNSIGNED,     /* likewise */
    CELL_MILLISECONDS, /* for seconds */
    CELL_DAYS,         /* for milliseconds */
    CELL_BIG_ENDIAN,
    CELL_INT96, /* for nanoseconds; only from Parquet */
};

struct arrow_type {
    enum arrow_layout layout;
    uint32_t width; /* of a value or an offset, in bytes; of a fixed-size list, in elements */
    struct scalar_type scalar;
    uint32_t cell_width; /* 0 if it varies */
    enum cell_form form;
    uint8_t precision;
};

/* Takes a format string of the C data interface. Refuses by name what is not supported. */
faro_status arrow_type_parse(const char *format, struct arrow_type *type);

struct arrow_description {
    const char *format; /* of a dictionary: its values' */
    const char *name;   /* for the nodes within lists and maps, whose own names are Parquet's */
    char index_format;  /* of a dictionary, else 0 */
    uint8_t flags;
    struct bytes metadata, value_metadata; /* as the interface encodes them */
    struct bytes order; /* of an ordered dictionary: each value's size in 4 bytes, then its cell */
};

/* Makes what a node keeps as `arrow`. The caller frees packed->data. */
faro_status arrow_description_pack(const struct arrow_description *description,
                                   struct bytes *packed);
/* The result points into `packed`. */
struct arrow_description arrow_description_unpack(struct bytes packed);

/* The format of a node's values, or "" if it did not come from Arrow. */
static inline const char *arrow_format_of(const struct row_node *node)
{
    return node->arrow.size ? arrow_description_unpack(node->arrow).format : "";
}

/* Whether its cells are integers whose unit only its Arrow type tells: a duration, or months. */
static inline bool arrow_has_unit(const struct row_node *node)
{
    return node->type.kind == SCALAR_INT && *arrow_format_of(node) == 't';
}

/* Whether its Arrow type has whole seconds, though its cells have milliseconds. */
static inline bool arrow_has_seconds(const struct row_node *node)
{
    return scalar_is_temporal(node->type) && node->arrow.size && arrow_format_of(node)[2] == 's';
}

/* All of the encoded metadata at `start`, which may be NULL. Empty if it exceeds `most` bytes. */
struct bytes arrow_metadata_at(const char *start, size_t most);

/* Cuts off a text that comes after its size, as in metadata. */
static inline struct bytes arrow_take_text(struct bytes *texts)
{
    return take_front(texts, load_le32(take_front(texts, sizeof(uint32_t)).data));
}

/*
 * An extension says which values a type has and what they mean, such as whether they count days or
 * months. So does the list of a Polars Enum's values. Two nodes that have none have the same.
 */
bool arrow_same_extension(const struct row_node *a, const struct row_node *b);

static inline bool arrow_has_extension(const struct row_node *node)
{
    return !arrow_same_extension(node, &(struct row_node){0});
}

static inline int64_t arrow_load_integer(const uint8_t *at, unsigned width, bool is_signed)
{
    switch (width) {
    case 1:
        return is_signed ? (int8_t)*at : *at;
    case 2:
        return is_signed ? (int16_t)load_le16(at) : load_le16(at);
    case 4:
        return is_signed ? (int64_t)(int32_t)load_le32(at) : (int64_t)load_le32(at);
    default:
        return (int64_t)load_le64(at);
    }
}

/* Beyond 8 bytes, it extends the sign. */
static inline void arrow_store_integer(uint8_t *at, unsigned width, int64_t number)
{
    if (width == 1)
        *at = number;
    else if (width == 2)
        store_le16(at, number);
    else if (width == 4)
        store_le32(at, number);
    else
        for (unsigned i = 0; i < width; i += sizeof number)
            store_le64(at + i, i ? number >> 63 : number);
}

#endif
