#include "trace.h"

#include <stdlib.h>
#include <unistd.h>

#include "bottleneck.h"

/* Viewers know only processes and threads, so each kind of track poses as a process. */
static unsigned process_of(enum track_kind kind)
{
    return kind + 1;
}

/* Perfetto wants a thread's number to be unique across processes, and not 0. */
static unsigned thread_of(enum track_kind kind, unsigned track)
{
    static const unsigned first[] = {
        [TRACK_PHASES] = 10, [TRACK_DISK] = 100, [TRACK_THREAD] = 1000};
    return first[kind] + track;
}

static void print_name(FILE *file, const char *of, enum track_kind kind, unsigned track,
                       json_t *name)
{
    char *text = json_dumps(name, JSON_ENCODE_ANY);
    fprintf(file,
            "{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s_name\",\"args\":{\"name\":%s}}",
            process_of(kind), thread_of(kind, track), of, text ?: "\"\"");
    free(text);
    json_decref(name);
}

faro_status trace_begin(struct trace *trace, int fd, const struct profiler *profiler)
{
    *trace = (struct trace){profiler, fdopen(fd, "w")};
    if (!trace->file) {
        close(fd);
        return fail_memory();
    }
    fputs("{\"traceEvents\":[\n", trace->file);
    print_name(trace->file, "process", TRACK_PHASES, 0, json_string("job"));
    return FARO_OK;
}

void trace_span(void *context, const struct span *span)
{
    const struct trace *trace = context;
    char disk[48] = "";
    if (span->awaited)
        snprintf(disk, sizeof disk, ",\"args\":{\"disk\":%td}",
                 span->awaited - trace->profiler->disks);
    /* One call, so that stdio's lock keeps the line whole. */
    fprintf(trace->file,
            ",\n{\"ph\":\"X\",\"pid\":%u,\"tid\":%u,\"name\":\"%s\",\"ts\":%.3f,\"dur\":%.3f%s}",
            process_of(span->kind), thread_of(span->kind, span->track), span->name,
            (double)(span->began_ns - trace->profiler->began_ns) / 1e3,
            (double)(span->ended_ns - span->began_ns) / 1e3, disk);
}

static void add_name(FILE *file, const char *of, enum track_kind kind, unsigned track, json_t *name)
{
    fputs(",\n", file);
    print_name(file, of, kind, track, name);
}

faro_status trace_end(struct trace *trace, const char *path, const struct job *job)
{
    const struct profiler *profiler = trace->profiler;
    FILE *file = trace->file;
    add_name(file, "thread", TRACK_PHASES, 0, json_string("phases"));
    add_name(file, "process", TRACK_THREAD, 0, json_string("workers"));
    add_name(file, "thread", TRACK_THREAD, 0, json_string("faro"));
    for (unsigned i = 0; i < profiler->threads; i++)
        add_name(file, "thread", TRACK_THREAD, i + 1, json_sprintf("faro-%u", i));
    add_name(file, "process", TRACK_DISK, 0, json_string("disks"));
    for (unsigned i = 0; i < profiler->disk_count; i++) {
        json_t *name = json_of_disk_name(job, &profiler->disks[i]);
        add_name(file, "thread", TRACK_DISK, i,
                 json_sprintf("disk %u: %s", i, json_string_value(name) ?: ""));
        json_decref(name);
    }
    fputs("\n]}\n", file);
    bool lost = ferror(file);
    if (fclose(file) != 0)
        return fail_errno("--trace: cannot write %s", path);
    return lost ? fail(FARO_E_IO, "--trace: part of %s could not be written", path) : FARO_OK;
}
