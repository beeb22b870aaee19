/*
 * The body of a plain kernel, for plain_portable.c and plain_avx2.c alone.
 *
 * Each step is taken for a whole group of records before the next. In such short loops the
 * processor works on several records at once. That counts most on hosts that guard against Spectre,
 * where no load may pass a store whose address is not known yet: if a key were copied as soon as it
 * was found, the next record could not even be read until this one had been split.
 */
#ifndef KEY_PLAIN_LOOPS_H
#define KEY_PLAIN_LOOPS_H

#include "key/collate.h"
#include "key/partition_hash.h"
#include "key/plain_keys.h"

#define GROUP_RECORDS 64

struct plain_row {
    const uint8_t *data;
    uint64_t stops; /* where its fields end, in its first 64 bytes */
};

/* What one field adds to a key. */
struct piece {
    const uint8_t *data;
    uint32_t size;
    uint32_t step; /* its size, and 1 for the 0 that ends a text */
};

static ALWAYS_INLINE void split_rows_as(enum plain_split split, const struct plain_key key,
                                        const struct records records, struct plain_row *rows)
{
    for (uint32_t i = 0; i < records.count; i++) {
        struct bytes record = records_value(&records, i);
        const uint8_t *at = record.data;
        size_t size = record.size - 1;
        if (LIKELY(size) && UNLIKELY(at[size - 1] == '\r') && key.drops_cr)
            size--;
        uint64_t end = size < 64 ? (uint64_t)1 << size : 0, stops = 0;
        if (split == PLAIN_AT_BLANKS) {
            uint64_t blanks = match64(at, ' ') | match64(at, '\t') | match64(at, '\n');
            stops = blanks & ~(blanks << 1 | 1);
        } else if (split != PLAIN_WHOLE) {
            stops = match64(at, key.separator);
        }
        bool has_quote = split == PLAIN_AT_COMMAS && match64(at, '"') & (end - 1);
        rows[i].data = at;
        rows[i].stops = has_quote ? 0 : (stops & (end - 1)) | end;
    }
}

/* Splits the next group from `begin` on, and returns its size. */
static ALWAYS_INLINE uint32_t split_rows(const struct plain_key *key, const struct records *records,
                                         uint32_t begin, struct plain_row *rows)
{
    struct records group =
        records_range(records, begin, MIN(begin + GROUP_RECORDS, records->count));
    if (key->split == PLAIN_WHOLE)
        split_rows_as(PLAIN_WHOLE, *key, group, rows);
    else if (key->split == PLAIN_AT_SEPARATORS)
        split_rows_as(PLAIN_AT_SEPARATORS, *key, group, rows);
    else if (key->split == PLAIN_AT_COMMAS)
        split_rows_as(PLAIN_AT_COMMAS, *key, group, rows);
    else
        split_rows_as(PLAIN_AT_BLANKS, *key, group, rows);
    return group.count;
}

/* `gap` is how many bytes lie between fields. */
static ALWAYS_INLINE bool find_field(struct plain_row row, unsigned index, unsigned gap,
                                     struct bytes *field)
{
    size_t start = 0;
    if (index) {
        for (unsigned passed = 1; passed < index; passed++)
            row.stops &= row.stops - 1;
        start = lowest_bit(row.stops) + gap;
        row.stops &= row.stops - 1;
    }
    if (UNLIKELY(!row.stops))
        return false;
    *field = (struct bytes){row.data + start, __builtin_ctzll(row.stops) - start};
    return true;
}

/* As collate_text() would. This and the next return how many rows they could do. */
static ALWAYS_INLINE uint32_t make_texts(const struct plain_row *rows, uint32_t count,
                                         unsigned index, unsigned gap, struct piece *pieces)
{
    for (uint32_t i = 0; i < count; i++) {
        struct bytes field;
        if (!find_field(rows[i], index, gap, &field))
            return i;
        uint64_t low =
            LIKELY(field.size <= 16) ? match16_below(field.data, 2) : match64_below(field.data, 2);
        if (UNLIKELY(low & (((uint64_t)1 << field.size) - 1)))
            return i;
        pieces[i] = (struct piece){field.data, field.size, field.size + 1};
    }
    return count;
}

/* As collate_number() would. */
static ALWAYS_INLINE uint32_t make_numbers(const struct plain_row *rows, uint32_t count,
                                           unsigned index, unsigned gap, uint8_t (*encoded)[16],
                                           struct piece *pieces)
{
    uint64_t values[GROUP_RECORDS];
    uint32_t done = 0;
    for (struct bytes field; done < count; done++)
        if (!find_field(rows[done], index, gap, &field) ||
            UNLIKELY(!read_small_number(without_leading_blanks(field), &values[done])))
            break;
    for (uint32_t i = 0; i < done; i++) {
        uint32_t size = decimal_encode_whole(values[i], false, encoded[i]) - encoded[i];
        pieces[i] = (struct piece){encoded[i], size, size};
    }
    return done;
}

/* Returns how much of `keys` is then in use. */
static ALWAYS_INLINE size_t join_pieces(struct piece (*pieces)[GROUP_RECORDS], unsigned part_count,
                                        uint32_t count, uint8_t *keys, size_t used,
                                        uint32_t *key_ends)
{
    for (uint32_t i = 0; i < count; i++) {
        for (unsigned part = 0; part < part_count; part++) {
            struct piece piece = pieces[part][i];
            memcpy(keys + used, piece.data, 16);
            if (UNLIKELY(piece.size > 16))
                memcpy(keys + used + 16, piece.data + 16, 48);
            keys[used + piece.size] = 0;
            used += piece.step;
        }
        key_ends[i] = used;
    }
    return used;
}

static uint32_t encode_plain(const struct plain_key *key, const struct records *records,
                             uint8_t *keys, size_t used, uint32_t *key_ends)
{
    struct plain_row rows[GROUP_RECORDS];
    struct piece pieces[PLAIN_PARTS_MAX][GROUP_RECORDS];
    uint8_t numbers[PLAIN_PARTS_MAX][GROUP_RECORDS][16];
    unsigned gap = key->split != PLAIN_AT_BLANKS, parts = key->part_count;
    uint32_t done = 0;

    for (uint32_t count = GROUP_RECORDS; count == GROUP_RECORDS; done += count) {
        count = split_rows(key, records, done, rows);
        for (unsigned part = 0; part < parts; part++) {
            unsigned index = key->parts[part].field;
            if (key->parts[part].numeric)
                count = make_numbers(rows, count, index, gap, numbers[part], pieces[part]);
            else /* The first field gets a loop of its own. */
                count = index ? make_texts(rows, count, index, gap, pieces[part])
                              : make_texts(rows, count, 0, 0, pieces[part]);
        }
        for (unsigned part = 0; part < parts; part++)
            for (uint32_t i = 0; key->parts[part].reversed && i < count; i++)
                for (unsigned at = 0; at < 16; at++)
                    numbers[part][i][at] ^= 0xff;
        used = parts == 1 ? join_pieces(pieces, 1, count, keys, used, key_ends + done)
                          : join_pieces(pieces, parts, count, keys, used, key_ends + done);
    }
    return done;
}

/* Flattened, so that the hash is inlined with its seed of 0. */
__attribute__((flatten)) static uint32_t partition_plain(const struct plain_key *key,
                                                         const struct records *records,
                                                         uint32_t partition_count,
                                                         uint32_t *partitions)
{
    struct plain_row rows[GROUP_RECORDS];
    struct bytes fields[GROUP_RECORDS];
    uint64_t reciprocal = UINT64_MAX / partition_count;
    unsigned index = key->parts[0].field;
    uint32_t done = 0;

    for (uint32_t count = GROUP_RECORDS; count == GROUP_RECORDS; done += count) {
        uint32_t split = split_rows(key, records, done, rows);
        for (count = 0; count < split && find_field(rows[count], index, 1, &fields[count]);)
            count++;
        for (uint32_t i = 0; i < count; i++)
            partitions[done + i] =
                partition_of_hash(partition_hash(fields[i], 0), partition_count, reciprocal);
    }
    return done;
}

#endif
