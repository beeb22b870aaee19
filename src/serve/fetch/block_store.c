#include "serve/fetch/block_store.h"

#include <stdlib.h>

faro_status block_store_create(struct budget *budget, struct bytes request, uint32_t dir_count,
                               size_t path_bytes, struct block_store **created)
{
    static _Atomic uint64_t serials;
    size_t size = sizeof(struct block_store) + dir_count * sizeof(struct served_dir) + request.size;
    TRY(budget_charge(budget, size + path_bytes));
    struct block_store *store = calloc(1, size);
    if (!store) {
        budget_release(budget, size + path_bytes);
        return fail_memory();
    }
    uint8_t *copy = memcpy(store->dirs + dir_count, request.data, request.size);
    store->references = 1;
    store->serial = ++serials;
    store->budget = store->manifest.budget = budget;
    store->charged_bytes = size + path_bytes;
    store->request = (struct bytes){copy, request.size};
    store->dir_count = dir_count;
    *created = store;
    return FARO_OK;
}

struct block_store *block_store_retain(struct block_store *store)
{
    if (store)
        store->references++;
    return store;
}

void block_store_release(struct block_store *store)
{
    if (!store || --store->references)
        return;
    for (uint32_t i = 0; i < store->dir_count; i++)
        free(store->dirs[i].path);
    manifest_free(&store->manifest);
    budget_release(store->budget, store->charged_bytes);
    free(store);
}
