#include "format/parquet/metadata_write.h"

#include <stdlib.h>

#include "format/parquet/thrift_write.h"
#include "format/row_metadata.h"

/* Arrow's schema, in base64. It holds a copy of the other entries, which pyarrow prefers. */
#define ARROW_KEY "ARROW:schema"

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* `out` holds as much as `text`. Stops at the first byte that is no digit, and returns the size. */
static size_t base64_decode(struct bytes text, uint8_t *out)
{
    size_t size = 0;
    for (uint32_t i = 0, bits = 0; i < text.size; i++) {
        const char *digit = memchr(base64_digits, text.data[i], sizeof base64_digits - 1);
        if (!digit)
            break;
        bits = bits << 6 | (digit - base64_digits);
        if (i % 4)
            out[size++] = bits >> (6 - i % 4 * 2);
    }
    return size;
}

/* Overwrites the digits that `plain` was decoded from. It is followed by a zero. */
static void base64_encode(struct bytes plain, uint8_t *text)
{
    for (size_t bit = 0; bit < 8 * plain.size; bit += 6) {
        unsigned pair = plain.data[bit / 8] << 8 | plain.data[bit / 8 + 1];
        *text++ = base64_digits[pair >> (10 - bit % 8) & 63];
    }
}

/* Corrects the copies in Arrow's schema. They are padded with spaces, so that no offset changes. */
static faro_status correct_copies(const struct row_schema *schema, uint8_t *arrow, size_t size)
{
    for (size_t i = 0; i < schema->metadata_count; i++) {
        struct bytes old = schema->metadata[i].value;
        char *text;
        TRY(row_metadata_correct(&schema->metadata[i], &text));
        uint8_t *copy = text ? memmem(arrow, size, old.data, old.size) : NULL;
        struct bytes corrected = bytes_of_string(text ?: "");
        if (copy && corrected.size <= old.size)
            memcpy(memset(copy, ' ', old.size), corrected.data, corrected.size);
        free(text);
    }
    return FARO_OK;
}

static faro_status put_arrow_schema(const struct row_schema *schema, struct bytes value,
                                    struct thrift_writer *thrift)
{
    struct packer *out = thrift->out;
    struct region arrow = {0};
    thrift_put_binary(thrift, 2, value);
    TRY(out->status ?: region_reserve(&arrow, out->budget, value.size));
    size_t size = base64_decode(value, arrow.data);
    faro_status status = correct_copies(schema, arrow.data, size);
    base64_encode((struct bytes){arrow.data, size}, out->space.data + out->size - value.size);
    region_free(&arrow);
    return status;
}

faro_status metadata_write(const struct row_schema *schema, struct packer *out, uint32_t *count)
{
    struct thrift_writer *thrift = &(struct thrift_writer){.out = out};
    for (*count = 0; *count < schema->metadata_count; ++*count) {
        const struct metadata_entry *entry = &schema->metadata[*count];
        char *text;
        TRY(row_metadata_correct(entry, &text));
        thrift_put_struct(thrift, THRIFT_ITEM);
        thrift_put_binary(thrift, 1, entry->key);
        if (text)
            thrift_put_binary(thrift, 2, bytes_of_string(text));
        free(text);
        if (entry->value.data && bytes_equal(entry->key, bytes_of_string(ARROW_KEY)))
            TRY(put_arrow_schema(schema, entry->value, thrift));
        else if (entry->value.data && !text)
            thrift_put_binary(thrift, 2, entry->value);
        thrift_put_end(thrift);
    }
    return out->status;
}
