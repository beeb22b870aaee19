/* Each batch becomes a sorted run, and one merge puts the runs together. */
#include "jobs/sort/sort.h"

#include "jobs/sort/phases.h"

faro_status sort_records(const struct sort_job *job, struct output *output)
{
    struct faro_engine *engine = job->input->engine;
    struct runs runs = {
        .engine = engine,
        .order = key_spec_order(job->key),
        .fold = {.enabled = job->unique},
    };
    faro_status status = read_phase_run(&(struct read_phase){
        .input = job->input,
        .runs = &runs,
        .feed = {sort_encoded_key(job), KEY_SORT_BYTES},
        .memory_bytes = engine->work_bytes,
        .resume = job->resume,
    });
    if (status == FARO_OK)
        status = write_phase_run(&(struct write_phase){
            .input = job->input,
            .runs = &runs,
            .output = output,
            .memory_bytes = engine->work_bytes,
        });
    runs_free(&runs);
    return status;
}
