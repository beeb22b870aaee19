#include "dataset/placement.h"

static double rate_of(const struct dir_load *load)
{
    return (double)load->finished_bytes / (double)(load->busy_ns + 1);
}

/*
 * How long a directory will take to finish its open parts, where the fastest directory takes 1 for
 * a part. The ratio of speeds is rounded down: a busy directory measures a little faster, and would
 * otherwise get more and more of the parts.
 */
static uint64_t backlog_of(const struct dir_load *load, double best_rate)
{
    return load->open * (load->finished_bytes ? (uint64_t)(best_rate / rate_of(load)) : 1);
}

unsigned placement_begin(struct placement *placement, unsigned dir_count, uint64_t expected_bytes,
                         bool paced, uint64_t now_ns)
{
    double best_rate = 0;
    for (unsigned i = 0; i < dir_count; i++)
        best_rate = MAX(best_rate, rate_of(&placement->dirs[i]));
    uint64_t usual_bytes = placement->finished_bytes / MAX(placement->finished_parts, 1) + 1;
    uint64_t least_backlog = UINT64_MAX, least_bytes = UINT64_MAX;
    unsigned best = 0;
    for (unsigned i = 0; i < dir_count; i++) {
        const struct dir_load *load = &placement->dirs[i];
        uint64_t backlog = paced ? backlog_of(load, best_rate) : 0;
        uint64_t bytes = load->finished_bytes + load->expected_bytes + load->unsized * usual_bytes;
        if (backlog < least_backlog || (backlog == least_backlog && bytes < least_bytes)) {
            least_backlog = backlog;
            least_bytes = bytes;
            best = i;
        }
    }
    struct dir_load *load = &placement->dirs[best];
    if (!load->open++)
        load->busy_since_ns = now_ns;
    load->expected_bytes += expected_bytes;
    load->unsized += !expected_bytes;
    return best;
}

void placement_end(struct placement *placement, unsigned dir, uint64_t expected_bytes,
                   uint64_t bytes, uint64_t now_ns)
{
    struct dir_load *load = &placement->dirs[dir];
    placement->finished_bytes += bytes;
    placement->finished_parts++;
    load->finished_bytes += bytes;
    /* Plain files have their directories by number, and never began here. */
    if (!load->open)
        return;
    load->open--;
    load->expected_bytes -= expected_bytes;
    load->unsized -= !expected_bytes && load->unsized;
    load->busy_ns += now_ns - load->busy_since_ns;
    load->busy_since_ns = now_ns;
}
