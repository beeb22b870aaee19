#include "format/parquet/dictionary_builder.h"

#include "codec/checksum.h"

#define FIRST_SLOT_BITS 8
/* A collision is a mispredicted branch, so a table that fits the cache is kept sparse. */
#define SPARSE_SLOT_BITS 14
#define SPARSE_SLOTS_PER_ENTRY 16
/* Strings up to this size are hashed and compared without a branch. */
#define SHORT_BYTES 32
#define SHORT_WORDS (SHORT_BYTES / 8)
/* Odd, so multiplying by it loses nothing. It spreads neighbouring numbers evenly. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* Shorter values than this fill a dictionary by their number. */
#define ENTRY_LEAST_BYTES 8
#define SLOTS_PER_ENTRY 2

static size_t count_max_of(size_t bytes_max)
{
    return (size_t)1 << MAX(bit_width(bytes_max / ENTRY_LEAST_BYTES / 2), SPARSE_SLOT_BITS - 1);
}

size_t dictionary_memory_bytes(size_t bytes_max)
{
    size_t entry_bytes = sizeof(uint64_t) + (1 + SLOTS_PER_ENTRY) * sizeof(uint32_t) + 1;
    return count_max_of(bytes_max) * entry_bytes + bytes_max;
}

static ALWAYS_INLINE size_t next_slot(size_t slot, unsigned slot_bits)
{
    return (slot + 1) & (((size_t)1 << slot_bits) - 1);
}

static void resize_table(struct dictionary_builder *dictionary, unsigned slot_bits)
{
    dictionary->slot_bits = slot_bits;
    memset(dictionary->slots, 0, sizeof *dictionary->slots << slot_bits);
    for (size_t code = 0; code < dictionary->entries.count; code++) {
        size_t slot = dictionary->hashes[code] >> (64 - slot_bits);
        while (dictionary->slots[slot])
            slot = next_slot(slot, slot_bits);
        dictionary->slots[slot] = code + 1;
    }
}

faro_status dictionary_reset(struct dictionary_builder *dictionary, struct budget *budget,
                             uint32_t width, size_t bytes_max)
{
    TRY(region_reserve(&dictionary->space, budget, dictionary_memory_bytes(bytes_max)));
    size_t count = dictionary->count_max = count_max_of(bytes_max);
    dictionary->bytes_max = bytes_max;
    dictionary->hashes = (uint64_t *)dictionary->space.data;
    dictionary->offsets = (uint32_t *)(dictionary->hashes + count);
    dictionary->slots = dictionary->offsets + count;
    dictionary->seen = (uint8_t *)(dictionary->slots + SLOTS_PER_ENTRY * count);
    dictionary->entries = (struct plain_values){dictionary->seen + count, .width = width};
    resize_table(dictionary, FIRST_SLOT_BITS);
    return FARO_OK;
}

/* `plain` is a value as it is encoded, and `slot` is free. */
static bool add_entry(struct dictionary_builder *dictionary, struct bytes plain, uint64_t hash,
                      size_t slot)
{
    struct plain_values *entries = &dictionary->entries;
    if (entries->count == dictionary->count_max ||
        plain.size > dictionary->bytes_max - entries->size)
        return false;
    dictionary->hashes[entries->count] = hash;
    dictionary->offsets[entries->count] = entries->size;
    dictionary->slots[slot] = ++entries->count;
    copy_loosely(entries->data + entries->size, plain.data, plain.size);
    entries->size += plain.size;

    unsigned bits = dictionary->slot_bits;
    size_t wanted =
        entries->count * (bits < SPARSE_SLOT_BITS ? SPARSE_SLOTS_PER_ENTRY : SLOTS_PER_ENTRY);
    if (wanted > (size_t)1 << bits)
        resize_table(dictionary, bits + 1);
    return true;
}

/* Word `index` of a short string, with zeroes after its end. */
static ALWAYS_INLINE uint64_t short_word(struct bytes string, size_t index)
{
    static const uint64_t window[2 * SHORT_WORDS] = {UINT64_MAX, UINT64_MAX, UINT64_MAX,
                                                     UINT64_MAX};
    const uint8_t *mask = (const uint8_t *)window + SHORT_BYTES - string.size;
    return load_le64(string.data + 8 * index) & load_le64(mask + 8 * index);
}

/* Here and below, `words` is a constant: enough for the string, or SHORT_WORDS. */
static ALWAYS_INLINE uint64_t hash_string(struct bytes string, size_t words)
{
    static const uint64_t factors[SHORT_WORDS] = {0xbf58476d1ce4e5b9, 0x94d049bb133111eb,
                                                  0xff51afd7ed558ccd, 0xc4ceb9fe1a85ec53};
    if (words == SHORT_WORDS && string.size > SHORT_BYTES)
        return checksum_xxh3(string.data, string.size);
    uint64_t mixed = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < words; i++)
        mixed += short_word(string, i) * factors[i];
    return (mixed ^ mixed >> 32) * GOLDEN_RATIO;
}

static ALWAYS_INLINE bool starts_with(const uint8_t *entry, struct bytes plain, size_t words)
{
    /* The sizes first, or this might read beyond the entries. */
    if (words == SHORT_WORDS && plain.size > SHORT_BYTES)
        return load_le32(entry) == load_le32(plain.data) && !memcmp(entry, plain.data, plain.size);
    uint64_t differences = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < words; i++)
        differences |= short_word((struct bytes){entry, plain.size}, i) ^ short_word(plain, i);
    return !differences;
}

/* `plain` is a value as it is encoded. `words` is 0 if it is a number. */
static ALWAYS_INLINE bool find_code(struct dictionary_builder *dictionary, struct bytes plain,
                                    size_t words, uint32_t *restrict code)
{
    uint64_t hash = words             ? hash_string(plain, words)
                    : plain.size == 4 ? load_le32(plain.data) * GOLDEN_RATIO
                                      : load_le64(plain.data) * GOLDEN_RATIO;
    unsigned slot_bits = dictionary->slot_bits;
    for (size_t slot = hash >> (64 - slot_bits);; slot = next_slot(slot, slot_bits)) {
        uint32_t found = dictionary->slots[slot] - 1;
        if (UNLIKELY(found == UINT32_MAX)) {
            *code = dictionary->entries.count;
            return add_entry(dictionary, plain, hash, slot);
        }
        if (LIKELY(words ? starts_with(dictionary->entries.data + dictionary->offsets[found], plain,
                                       words)
                         : dictionary->hashes[found] == hash)) {
            *code = found;
            return true;
        }
    }
}

static ALWAYS_INLINE bool encode_numbers(struct dictionary_builder *dictionary,
                                         struct plain_values values, size_t width, uint32_t *codes)
{
    for (size_t i = 0; i < values.count; i++)
        if (!find_code(dictionary, (struct bytes){values.data + i * width, width}, 0, &codes[i]))
            return false;
    return true;
}

static bool encode_strings(struct dictionary_builder *dictionary, struct plain_values values,
                           uint32_t *codes)
{
    const uint8_t *at = values.data;
    for (size_t i = 0, longest = 0; i < values.count; i++) {
        struct bytes plain = {at, 0};
        plain_take(&at, values.width);
        plain.size = at - plain.data;
        longest = MAX(longest, plain.size); /* unlike the size, it seldom changes */
        if (!(longest <= 8    ? find_code(dictionary, plain, 1, &codes[i])
              : longest <= 16 ? find_code(dictionary, plain, 2, &codes[i])
                              : find_code(dictionary, plain, SHORT_WORDS, &codes[i])))
            return false;
    }
    return true;
}

bool dictionary_encode(struct dictionary_builder *dictionary, const struct plain_values *values,
                       uint32_t *codes)
{
    if (values->width == 4)
        return encode_numbers(dictionary, *values, 4, codes);
    if (values->width == 8)
        return encode_numbers(dictionary, *values, 8, codes);
    return encode_strings(dictionary, *values, codes);
}

void dictionary_keep_distinct(struct dictionary_builder *dictionary, const uint32_t *codes,
                              struct plain_values *values)
{
    const struct plain_values *entries = &dictionary->entries;
    uint8_t *seen = memset(dictionary->seen, 0, entries->count);
    for (size_t i = 0, count = values->count; i < count; i++)
        seen[codes[i]] = true;
    values->size = values->count = 0;
    for (size_t code = 0; code < entries->count; code++) {
        if (!seen[code])
            continue;
        const uint8_t *entry = entries->data + dictionary->offsets[code], *end = entry;
        plain_take(&end, entries->width);
        copy_loosely(values->data + values->size, entry, end - entry);
        values->size += end - entry;
        values->count++;
    }
}
