#include "resources.h"

#include <limits.h>

static faro_status set_memory(const struct option_spec *option, void *field, const char *text)
{
    uint64_t *bytes = field;
    TRY(parse_size(text, KIB, bytes));
    *bytes = MAX(*bytes, 1); /* the least possible, where 0 would be the default */
    return FARO_OK;
}

static faro_status add_local_dirs(const struct option_spec *option, void *field, const char *text)
{
    char *rest = (char *)text; /* the command line is ours to cut up */
    for (const char *dir; (dir = strsep(&rest, ","));) {
        if (!*dir)
            return fail(FARO_E_ARGUMENT, "a directory's name is empty");
        TRY(text_list_add(field, dir));
    }
    return FARO_OK;
}

#define AT(field) offsetof(struct resource_settings, field)

const struct option_spec resource_options[] = {
    {"memory", 'S', "SIZE",
     "budget for the whole process, like 512M or 25% (default: a quarter of the memory allowed)",
     set_memory, AT(memory_bytes)},
    {"buffer-size", 0, "SIZE", NULL, set_memory, AT(memory_bytes)},
    {"parallel", 0, "N", "most workers (default: the cores allowed)", option_count, AT(workers), 1},
    {"temporary-directory", 'T', "DIR",
     "scratch directory; repeat it for more disks (default: FARO_LOCAL_DIRS, TMPDIR, /tmp)",
     option_texts, AT(local_dirs)},
    {"local-dir", 0, "DIR,...", "several scratch directories", add_local_dirs, AT(local_dirs)},
    {"io", 0, "auto|uring|sync", "I/O back end", option_choice, AT(io)},
    {"direct", 0, "auto|on|off", "whether to bypass the page cache", option_choice, AT(direct)},
    {"codec", 0, "auto|none|zstd|lz4", "compression of spills and segments", option_choice,
     AT(codec)},
    {"fsync", 0, NULL, "make the output survive a power loss", option_flag, AT(fsync)},
    {"progress", 0, NULL, "report progress, even when standard error is no terminal", option_flag,
     AT(progress)},
    {"quiet", 0, NULL, "no progress, warnings or hints", option_flag, AT(quiet)},
    {"stats", 0, "FILE", "write counts and times to FILE, as JSON", option_text, AT(stats_path)},
    {"trace", 0, "FILE", "write a timeline of workers and disks to FILE, for Perfetto", option_text,
     AT(trace_path)},
    {0},
};

const struct option_spec explain_options[] = {
    {"explain", 0, NULL, "print the plan and stop", option_flag, AT(explain)},
    {0},
};

static void pass_warning(void *context, const char *message)
{
    warn_user("%s", message);
}

faro_status resources_open_engine(const struct resource_settings *settings,
                                  struct faro_engine **engine)
{
    struct engine_options options = {
        .memory_bytes = settings->memory_bytes,
        .workers = MIN(settings->workers, UINT_MAX),
        .local_dirs = settings->local_dirs.items,
        .local_dir_count = settings->local_dirs.count,
        .io = settings->io,
        .direct = settings->direct,
        .spill_codec = settings->codec,
        .whole_process = true,
        .warn = pass_warning,
    };
    return engine_open(&options, engine);
}
