#include "ops/sort/sorter.h"
#include "api/sized_struct.h"

faro_status faro_sorter_open(faro_engine *engine, const faro_sorter_options *given,
                             faro_sorter **opened)
{
    faro_sorter_options options;
    *opened = NULL;
    TRY(sized_read(&options, sizeof options, given));
    return sorter_open(engine, &options, opened);
}

faro_status faro_sorter_put(faro_sorter *sorter, const faro_record *records, size_t count)
{
    return JOB_CALL(&sorter->job, sorter_put(sorter, records, count));
}

faro_status faro_sorter_finish(faro_sorter *sorter)
{
    return JOB_CALL(&sorter->job, sorter_finish(sorter));
}

faro_status faro_sorter_next(faro_sorter *sorter, faro_record *records, size_t capacity,
                             size_t *count)
{
    *count = 0;
    return JOB_CALL(&sorter->job, sorter_next(sorter, records, capacity, count));
}

faro_status faro_sorter_spill(faro_sorter *sorter)
{
    return JOB_CALL(&sorter->job, sorter_spill(sorter));
}

void faro_sorter_cancel(faro_sorter *sorter)
{
    sorter->job.cancelled = true;
}

void faro_sorter_close(faro_sorter *sorter)
{
    if (sorter)
        sorter_close(sorter);
}
