#include "sort/fold.h"

#include "sort/gather.h"
#include "sort/key_sort.h"

faro_status fold_entries(const struct fold *fold, struct records *parts, uint32_t spare_part,
                         uint64_t *entries, size_t *count, struct record_buffer *out)
{
    struct selection all = {parts, entries, *count};
    size_t kept = 0;
    record_buffer_clear(out);
    for (size_t begin = 0, end = 1; begin < all.count; begin = end++) {
        for (; end < all.count && entries[end] & ENTRY_TIES; end++) {
            gather_prefetch(&all, end, true);
            entries[end] &= ~ENTRY_TIES;
        }
        uint64_t survivor = entries[begin];
        if (end - begin > 1 && fold->combine) {
            struct selection group = selection_range(&all, begin, end);
            TRY(fold->combine(fold->context, &group, out));
            survivor = entry_make(entry_partition(survivor), spare_part, out->count - 1);
        }
        entries[kept++] = survivor;
    }
    parts[spare_part] = record_buffer_records(out);
    *count = kept;
    return FARO_OK;
}
