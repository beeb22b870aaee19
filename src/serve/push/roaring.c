#include "serve/push/roaring.h"

#define COOKIE 12346
#define CONTAINER_BYTES (8 * KIB)
#define ARRAY_VALUES_MAX 4096

static void put_le32(struct wire_writer *out, uint32_t value)
{
    uint8_t field[4];
    store_le32(field, value);
    wire_put_bytes(out, (struct bytes){field, sizeof field});
}

static uint32_t count_bits(struct bytes bits)
{
    uint32_t count = 0;
    for (size_t at = 0; at < bits.size; at += 8)
        count += __builtin_popcountll(load_le64(bits.data + at));
    return count;
}

static void put_container(struct wire_writer *out, struct bytes bits, uint32_t count)
{
    size_t size = count > ARRAY_VALUES_MAX ? CONTAINER_BYTES : count * sizeof(uint16_t);
    out->size += size;
    if (!out->data || out->size > out->capacity)
        return;
    uint8_t *to = out->data + out->size - size;
    if (count > ARRAY_VALUES_MAX) {
        memcpy(to, bits.data, bits.size);
        memset(to + bits.size, 0, size - bits.size);
        return;
    }
    for (size_t at = 0; at < bits.size; at += 8)
        for (uint64_t word = load_le64(bits.data + at); word; word &= word - 1, to += 2)
            store_le16(to, 8 * at + __builtin_ctzll(word));
}

void roaring_put(struct wire_writer *out, struct bytes bits)
{
    size_t start = out->size;
    uint32_t containers = 0;
    for (struct bytes rest = bits; rest.size;)
        containers += count_bits(take_front(&rest, CONTAINER_BYTES)) > 0;
    put_le32(out, COOKIE);
    put_le32(out, containers);
    struct wire_writer heads = *out;
    out->size += containers * sizeof(uint32_t);
    struct wire_writer offsets = *out;
    out->size += containers * sizeof(uint32_t);
    for (uint32_t high = 0; bits.size; high++) {
        struct bytes container = take_front(&bits, CONTAINER_BYTES);
        uint32_t count = count_bits(container);
        if (!count)
            continue;
        put_le32(&heads, high | (count - 1) << 16);
        put_le32(&offsets, out->size - start);
        put_container(out, container, count);
    }
}
