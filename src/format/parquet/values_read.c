#include "format/parquet/values_read.h"

#define LENGTH_BYTES sizeof(uint32_t)
#define INDEX_BITS_MAX 32

static faro_status corrupt_unless(bool is_valid)
{
    return is_valid ? FARO_OK : fail(FARO_E_CORRUPT, "a page's values are damaged");
}

void value_decoder_free(struct value_decoder *decoder)
{
    region_free(&decoder->dictionary);
    region_free(&decoder->joined);
    *decoder = (struct value_decoder){.budget = decoder->budget, .leaf = decoder->leaf};
}

/* Cuts off a 32-bit length and that many bytes. */
static ALWAYS_INLINE bool take_sized(struct bytes *rest, struct bytes *value)
{
    size_t size = load_le32(rest->data);
    if (LENGTH_BYTES + size > rest->size)
        return false;
    *value = (struct bytes){rest->data + LENGTH_BYTES, size};
    *rest = (struct bytes){value->data + size, rest->size - LENGTH_BYTES - size};
    return true;
}

size_t dictionary_bytes(const struct row_leaf *leaf, size_t size, uint32_t count)
{
    size_t offsets = MIN(count, size / LENGTH_BYTES) + 1;
    return leaf->width ? size : round_up(size, sizeof(uint32_t)) + offsets * sizeof(uint32_t);
}

faro_status values_use_dictionary(struct value_decoder *decoder, size_t size, uint32_t count)
{
    const struct row_leaf *leaf = decoder->leaf;
    struct bytes rest = {decoder->dictionary.data, size}, entry;
    bool is_valid = leaf->type.kind != SCALAR_BOOL && count <= size / (leaf->width ?: LENGTH_BYTES);
    decoder->longest_entry_bytes = leaf->width;
    if (is_valid && !leaf->width) {
        uint32_t *at = (uint32_t *)(decoder->dictionary.data + round_up(size, sizeof *at));
        decoder->entry_at = at;
        *at++ = LENGTH_BYTES;
        for (uint32_t i = 0; i < count && (is_valid = take_sized(&rest, &entry)); i++) {
            *at++ = size - rest.size + LENGTH_BYTES;
            decoder->longest_entry_bytes = MAX(decoder->longest_entry_bytes, entry.size);
        }
    }
    decoder->entry_count = is_valid ? count : 0;
    return is_valid ? FARO_OK : fail(FARO_E_CORRUPT, "the dictionary is damaged");
}

static bool start_indices(struct value_decoder *decoder)
{
    unsigned bits = decoder->rest.size ? *take_front(&decoder->rest, 1).data : 0;
    decoder->indices = (struct rle_decoder){decoder->rest, .bits = MIN(bits, INDEX_BITS_MAX)};
    decoder->usual_bytes = decoder->longest_entry_bytes;
    if (bits > INDEX_BITS_MAX) /* which does no harm to a page of nulls */
        decoder->indices.rest.size = 0;
    return true;
}

static bool start_booleans(struct value_decoder *decoder)
{
    if (decoder->encoding == ENCODING_PLAIN) {
        decoder->indices = rle_decoder_of_packed(decoder->rest, 1, false);
        decoder->encoding = ENCODING_RLE;
        return true;
    }
    decoder->indices = (struct rle_decoder){.bits = 1};
    return !decoder->rest.size || take_sized(&decoder->rest, &decoder->indices.rest);
}

static bool start_lengths(struct value_decoder *decoder, struct delta_decoder *lengths,
                          uint32_t most_count)
{
    return delta_decoder_start(lengths, decoder->rest) && lengths->left <= most_count &&
           delta_decoder_find_end(*lengths, &decoder->rest);
}

/* Checks every value's prefix and suffix, and finds the longest value. */
static bool measure_joined(struct value_decoder *decoder)
{
    struct delta_decoder prefixes = decoder->prefixes, suffixes = decoder->numbers;
    uint64_t size = 0, suffix_bytes = 0, width = decoder->leaf->width;
    decoder->usual_bytes = 0;
    while (prefixes.left || suffixes.left) {
        uint32_t prefix[DECODE_COUNT_MAX], suffix[DECODE_COUNT_MAX];
        size_t count = CLAMP(prefixes.left, 1, DECODE_COUNT_MAX);
        if (!delta_decode(&prefixes, count, LENGTH_BYTES, (uint8_t *)prefix) ||
            !delta_decode(&suffixes, count, LENGTH_BYTES, (uint8_t *)suffix))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (le32toh(prefix[i]) > size)
                return false;
            size = (uint64_t)le32toh(prefix[i]) + le32toh(suffix[i]);
            suffix_bytes += le32toh(suffix[i]);
            if (width && size != width)
                return false;
            decoder->usual_bytes = MAX(decoder->usual_bytes, size);
        }
    }
    return suffix_bytes <= decoder->rest.size;
}

static faro_status start_joined(struct value_decoder *decoder, uint32_t most_count)
{
    TRY(corrupt_unless(start_lengths(decoder, &decoder->prefixes, most_count) &&
                       start_lengths(decoder, &decoder->numbers, most_count) &&
                       measure_joined(decoder)));
    size_t longest = MAX(decoder->usual_bytes, 1);
    decoder->most_at_once = CLAMP(DECODE_COPY_BYTES / longest, 1, DECODE_COUNT_MAX);
    TRY(region_reserve(&decoder->joined, decoder->budget, decoder->most_at_once * longest));
    decoder->previous = (struct bytes){decoder->joined.data, 0};
    return FARO_OK;
}

faro_status values_start(struct value_decoder *decoder, enum page_encoding encoding,
                         struct bytes encoded, uint32_t most_count)
{
    size_t width = decoder->leaf->width;
    decoder->encoding = encoding == ENCODING_PLAIN_DICTIONARY ? ENCODING_RLE_DICTIONARY : encoding;
    decoder->rest = encoded;
    decoder->usual_bytes = width ?: encoded.size / MAX(most_count, 1);
    decoder->most_at_once = DECODE_COUNT_MAX;
    if (decoder->leaf->type.kind == SCALAR_BOOL) {
        if (encoding == ENCODING_PLAIN || encoding == ENCODING_RLE)
            return corrupt_unless(start_booleans(decoder));
    } else if (encoding == ENCODING_PLAIN) {
        return FARO_OK;
    } else if (decoder->encoding == ENCODING_RLE_DICTIONARY) {
        return corrupt_unless(start_indices(decoder));
    } else if (encoding == ENCODING_DELTA_BINARY_PACKED && (width == 4 || width == 8)) {
        return corrupt_unless(delta_decoder_start(&decoder->numbers, encoded));
    } else if (encoding == ENCODING_DELTA_LENGTH_BYTE_ARRAY && !width) {
        return corrupt_unless(start_lengths(decoder, &decoder->numbers, most_count));
    } else if (encoding == ENCODING_DELTA_BYTE_ARRAY) {
        return start_joined(decoder, most_count);
    } else if (encoding == ENCODING_BYTE_STREAM_SPLIT && width) {
        decoder->stream_bytes = encoded.size / width;
        decoder->stream_at = 0;
        return corrupt_unless(encoded.size % width == 0);
    }
    return fail(FARO_E_INPUT,
                "faro cannot read encoding %u for this type; rewrite the file with another",
                encoding);
}

static ALWAYS_INLINE bool gather(const struct value_decoder *decoder, const uint32_t *indices,
                                 size_t count, size_t width, uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(indices[i] >= decoder->entry_count))
            return false;
        memcpy(out + i * width, decoder->dictionary.data + indices[i] * width, width);
    }
    return true;
}

static bool look_up_fixed(struct value_decoder *decoder, size_t count, uint8_t *out)
{
    uint32_t indices[DECODE_COUNT_MAX];
    size_t width = decoder->leaf->width;
    if (!rle_decode(&decoder->indices, count, indices))
        return false;
    return width == 4   ? gather(decoder, indices, count, 4, out)
           : width == 8 ? gather(decoder, indices, count, 8, out)
                        : gather(decoder, indices, count, width, out);
}

static bool take_booleans(struct value_decoder *decoder, size_t count, uint8_t *out)
{
    uint32_t bits[DECODE_COUNT_MAX], all = 0;
    if (!rle_decode(&decoder->indices, count, bits))
        return false;
    for (size_t i = 0; i < count; i++)
        all |= out[i] = bits[i];
    return all <= 1;
}

static bool join_streams(struct value_decoder *decoder, size_t count, uint8_t *restrict out)
{
    size_t width = decoder->leaf->width;
    if (count > decoder->stream_bytes - decoder->stream_at)
        return false;
    for (size_t byte = 0; byte < width; byte++) {
        const uint8_t *from =
            decoder->rest.data + byte * decoder->stream_bytes + decoder->stream_at;
        for (size_t i = 0; i < count; i++)
            out[i * width + byte] = from[i];
    }
    decoder->stream_at += count;
    return true;
}

/* Puts the values end to end in `joined`. Their sizes have been checked. */
static bool join_prefixes(struct value_decoder *decoder, size_t count, struct pending_cell *cells)
{
    uint32_t prefixes[DECODE_COUNT_MAX], suffixes[DECODE_COUNT_MAX];
    if (!delta_decode(&decoder->prefixes, count, LENGTH_BYTES, (uint8_t *)prefixes) ||
        !delta_decode(&decoder->numbers, count, LENGTH_BYTES, (uint8_t *)suffixes))
        return false;
    uint8_t *out = decoder->joined.data;
    for (size_t i = 0; i < count; i++) {
        uint32_t prefix = le32toh(prefixes[i]), suffix = le32toh(suffixes[i]);
        memmove(out, decoder->previous.data, prefix);
        memcpy(out + prefix, take_front(&decoder->rest, suffix).data, suffix);
        decoder->previous = (struct bytes){out, prefix + suffix};
        cells[i] = (struct pending_cell){out, prefix + suffix, decoder->leaf->max_definition};
        out += prefix + suffix;
    }
    return true;
}

faro_status values_take_fixed(struct value_decoder *decoder, size_t count, uint8_t *space,
                              const uint8_t **values)
{
    size_t width = decoder->leaf->width;
    struct pending_cell cells[DECODE_COUNT_MAX];
    *values = space;
    switch (decoder->encoding) {
    case ENCODING_RLE_DICTIONARY:
        return corrupt_unless(look_up_fixed(decoder, count, space));
    case ENCODING_RLE:
        return corrupt_unless(take_booleans(decoder, count, space));
    case ENCODING_DELTA_BINARY_PACKED:
        return corrupt_unless(delta_decode(&decoder->numbers, count, width, space));
    case ENCODING_BYTE_STREAM_SPLIT:
        return corrupt_unless(join_streams(decoder, count, space));
    case ENCODING_DELTA_BYTE_ARRAY:
        *values = decoder->joined.data;
        return corrupt_unless(join_prefixes(decoder, count, cells));
    default:
        *values = decoder->rest.data;
        return corrupt_unless(take_front(&decoder->rest, count * width).size == count * width);
    }
}

static bool look_up_varying(struct value_decoder *decoder, size_t count,
                            struct pending_cell *restrict cells)
{
    uint32_t indices[DECODE_COUNT_MAX];
    if (!rle_decode(&decoder->indices, count, indices))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(indices[i] >= decoder->entry_count))
            return false;
        const uint32_t *at = decoder->entry_at + indices[i];
        cells[i] =
            (struct pending_cell){decoder->dictionary.data + at[0], at[1] - at[0] - LENGTH_BYTES,
                                  decoder->leaf->max_definition};
    }
    return true;
}

static bool take_plain(struct value_decoder *decoder, size_t count,
                       struct pending_cell *restrict cells)
{
    struct bytes rest = decoder->rest, value;
    for (size_t i = 0; i < count; i++) {
        if (!take_sized(&rest, &value))
            return false;
        cells[i] = (struct pending_cell){value.data, value.size, decoder->leaf->max_definition};
    }
    decoder->rest = rest;
    return true;
}

static bool take_by_lengths(struct value_decoder *decoder, size_t count,
                            struct pending_cell *restrict cells)
{
    uint32_t lengths[DECODE_COUNT_MAX];
    if (!delta_decode(&decoder->numbers, count, LENGTH_BYTES, (uint8_t *)lengths))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct bytes value = take_front(&decoder->rest, le32toh(lengths[i]));
        if (value.size != le32toh(lengths[i]))
            return false;
        cells[i] = (struct pending_cell){value.data, value.size, decoder->leaf->max_definition};
    }
    return true;
}

static faro_status check_decimals(const struct pending_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!cells[i].size || cells[i].size > SCALAR_DECIMAL_BYTES_MAX)
            return fail(FARO_E_CORRUPT, "a page is damaged: it has a decimal of %u bytes",
                        cells[i].size);
    return FARO_OK;
}

faro_status values_take_varying(struct value_decoder *decoder, size_t count,
                                struct pending_cell *cells)
{
    switch (decoder->encoding) {
    case ENCODING_RLE_DICTIONARY:
        TRY(corrupt_unless(look_up_varying(decoder, count, cells)));
        break;
    case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
        TRY(corrupt_unless(take_by_lengths(decoder, count, cells)));
        break;
    case ENCODING_DELTA_BYTE_ARRAY:
        TRY(corrupt_unless(join_prefixes(decoder, count, cells)));
        break;
    default:
        TRY(corrupt_unless(take_plain(decoder, count, cells)));
    }
    return decoder->leaf->type.kind == SCALAR_DECIMAL_BE ? check_decimals(cells, count) : FARO_OK;
}

faro_status values_skip(struct value_decoder *decoder, size_t count)
{
    union {
        struct pending_cell cells[DECODE_COUNT_MAX];
        uint8_t integers[DECODE_COUNT_MAX * sizeof(uint64_t)];
    } unused;
    const uint8_t *values;
    if (decoder->encoding == ENCODING_RLE_DICTIONARY || decoder->encoding == ENCODING_RLE)
        return corrupt_unless(rle_skip(&decoder->indices, count));
    if (decoder->encoding == ENCODING_BYTE_STREAM_SPLIT)
        return corrupt_unless((decoder->stream_at += count) <= decoder->stream_bytes);
    return decoder->leaf->width ? values_take_fixed(decoder, count, unused.integers, &values)
                                : values_take_varying(decoder, count, unused.cells);
}
