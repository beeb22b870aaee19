#include "jobs/report.h"

#include <stdio.h>

json_t *json_of_text(const char *text)
{
    json_t *json = json_string(text);
    if (json)
        return json;
    char ascii[PATH_MAX];
    snprintf(ascii, sizeof ascii, "%s", text);
    for (char *at = ascii; *at; at++)
        if (*at & 0x80)
            *at = '?';
    return json_string(ascii);
}

json_t *json_of_seconds(uint64_t ns)
{
    return json_real((double)ns / 1e9);
}

/* Adds `value` under `name`, or to an array for NULL. If it cannot, *whole becomes NULL. */
static void add(json_t **whole, const char *name, json_t *value)
{
    if (name ? json_object_set_new(*whole, name, value) : json_array_append_new(*whole, value)) {
        json_decref(*whole);
        *whole = NULL;
    }
}

static json_t *json_of_count(uint64_t count)
{
    return count == UINT64_MAX ? json_null() : json_integer((json_int_t)MIN(count, INT64_MAX));
}

/* The fields that both reports have. */
static json_t *report_setting(const struct faro_job *handle, const struct notes *notes,
                              unsigned workers)
{
    const struct job *job = &handle->job;
    json_t *dirs = json_array(), *texts = json_object();
    for (unsigned dir = 0; dir < scratch_dir_count(job->spills.scratch); dir++)
        add(&dirs, NULL,
            json_pack("{so so}", "path", json_of_text(scratch_dir_path(job->spills.scratch, dir)),
                      "bytes_written",
                      json_of_count(scratch_dir_bytes_written(job->spills.scratch, dir))));
    for (unsigned i = 0; i < notes->count; i++)
        add(&texts, notes->list[i].name, json_of_text(notes->list[i].text));
    return json_pack("{ss so si ss so so}", "command", handle->type->name, "memory_bytes",
                     json_of_count(job->engine->memory_bytes), "workers", (int)workers,
                     "io_backend", job->engine->backend->name, "local_dirs", dirs, "notes", texts);
}

/* A rough share: the workers' buffers take the rest. A resumable job writes every run to disk. */
uint64_t report_unspilled_bytes(const struct faro_job *handle)
{
    return handle->request->resume_dir ? 0 : handle->job.budget->plan_bytes / 4 * 3;
}

json_t *report_plan(const struct faro_job *handle)
{
    const struct plan *plan = &handle->request->operation.plan;
    json_t *report =
        report_setting(handle, &plan->notes, job_workers_for(&handle->job, plan->input_bytes));
    uint64_t cached = report_unspilled_bytes(handle);
    add(&report, "input_bytes", json_of_count(plan->input_bytes));
    add(&report, "spill_bytes",
        json_of_count(plan->held_bytes == UINT64_MAX
                          ? UINT64_MAX
                          : plan->held_bytes - MIN(plan->held_bytes, cached)));
    return report;
}

json_t *report_statistics(const struct faro_job *handle)
{
    const struct stats *stats = &handle->job.stats;
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"records_in", stats->records_in},
        {"records_out", stats->records_out},
        {"records_rejected", stats->records_rejected},
        {"bytes_in", stats->bytes_in},
        {"bytes_out", stats->bytes_out},
        {"resumed_records", stats->resumed_records},
        {"resumed_bytes", stats->resumed_bytes},
        {"spills", stats->spills},
        {"spill_bytes", stats->spill_bytes},
        {"merge_passes", stats->merge_passes},
        {"peak_rss_bytes", machine_peak_rss_bytes()},
    };
    json_t *report = report_setting(handle, &stats->notes, handle->job.workers),
           *phases = json_array();
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        add(&report, counts[i].name, json_of_count(counts[i].value));
    for (unsigned i = 0; i < stats->phase_count; i++)
        add(&phases, NULL,
            json_pack("{ss so}", "name", stats->phases[i].name, "seconds",
                      json_of_seconds(stats->phases[i].elapsed_ns)));
    add(&report, "seconds", json_of_seconds(handle->elapsed_ns));
    add(&report, "phases", phases);
    return report;
}
