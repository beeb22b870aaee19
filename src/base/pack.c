#include "base/pack.h"

void pack_bytes(struct packer *packer, struct bytes bytes)
{
    if (packer->status || !bytes.size)
        return;
    packer->status = region_grow(&packer->space, packer->budget, packer->size + bytes.size);
    if (packer->status)
        return;
    memcpy(packer->space.data + packer->size, bytes.data, bytes.size);
    packer->size += bytes.size;
}

void pack_number(struct packer *packer, uint64_t number)
{
    uint8_t encoded[sizeof number];
    store_be64(encoded, number);
    pack_bytes(packer, (struct bytes){encoded, sizeof encoded});
}

void pack_string(struct packer *packer, struct bytes string)
{
    pack_number(packer, string.size);
    pack_bytes(packer, string);
}

static struct bytes take(struct unpacker *unpacker, uint64_t size)
{
    unpacker->bad |= size > unpacker->rest.size;
    return unpacker->bad ? (struct bytes){0} : take_front(&unpacker->rest, size);
}

uint64_t unpack_number(struct unpacker *unpacker)
{
    struct bytes encoded = take(unpacker, sizeof(uint64_t));
    return encoded.size ? load_be64(encoded.data) : 0;
}

uint64_t unpack_at_most(struct unpacker *unpacker, uint64_t most)
{
    uint64_t number = unpack_number(unpacker);
    unpacker->bad |= number > most;
    return unpacker->bad ? 0 : number;
}

size_t unpack_count(struct unpacker *unpacker, size_t numbers)
{
    return unpack_at_most(unpacker, unpacker->rest.size / sizeof(uint64_t) / numbers);
}

struct bytes unpack_string(struct unpacker *unpacker)
{
    return take(unpacker, unpack_number(unpacker));
}

faro_status unpack_check(const struct unpacker *unpacker)
{
    return unpacker->bad ? fail(FARO_E_CORRUPT, "an entry makes no sense") : FARO_OK;
}
