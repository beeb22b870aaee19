#include "serve/source.h"

#include <stdlib.h>

faro_status source_create(struct budget *budget, struct bytes request, uint32_t place_count,
                          size_t path_bytes, struct source **created)
{
    static _Atomic uint64_t serials;
    size_t size = sizeof(struct source) + place_count * sizeof(struct place) + request.size;
    TRY(budget_charge(budget, size + path_bytes));
    struct source *source = calloc(1, size);
    if (!source) {
        budget_release(budget, size + path_bytes);
        return fail_memory();
    }
    uint8_t *copy = memcpy(source->places + place_count, request.data, request.size);
    source->holders = 1;
    source->serial = ++serials;
    source->budget = source->manifest.budget = budget;
    source->charged_bytes = size + path_bytes;
    source->request = (struct bytes){copy, request.size};
    source->place_count = place_count;
    *created = source;
    return FARO_OK;
}

struct source *source_hold(struct source *source)
{
    if (source)
        source->holders++;
    return source;
}

void source_release(struct source *source)
{
    if (!source || --source->holders)
        return;
    for (uint32_t i = 0; i < source->place_count; i++)
        free(source->places[i].path);
    manifest_free(&source->manifest);
    budget_release(source->budget, source->charged_bytes);
    free(source);
}
