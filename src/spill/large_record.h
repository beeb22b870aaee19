/*
 * A record that is too large for a block is spilled as several: a head, which has its sizes and
 * the start of its key and of its value, and then the rest of both in pieces. So a merge can tell
 * where the record belongs without holding all of it.
 */
#ifndef SPILL_LARGE_RECORD_H
#define SPILL_LARGE_RECORD_H

#include "sort/order.h"
#include "spill/block_list.h"

/* A record of which `key` and `value` may be only the start. */
struct record_head {
    struct bytes key, value;
    size_t key_bytes, value_bytes;
    const struct block_list *pieces; /* has the rest at its front, if there is any */
};

faro_status large_record_append(struct worker *worker, struct block_list *list, struct bytes key,
                                struct bytes value, bool to_disk);

/* `block` is a BLOCK_HEAD, the last that was taken from `list`. */
struct record_head large_record_head(const struct records *block, const struct block_list *list);
/* Takes that block's pieces, and makes it the whole record in `buffer`, where it may lie. */
faro_status large_record_read(struct worker *worker, struct block_list *list, struct region *buffer,
                              struct records *block);

/* As order_compare() without a comparator. It reads pieces only for as long as the two agree. */
faro_status large_record_compare(struct worker *worker, const struct order *order,
                                 const struct record_head *a, const struct record_head *b,
                                 int *sign);

#endif
