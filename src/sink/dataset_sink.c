#include "sink/dataset_sink.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/directory.h"

/* Turns `sync` on if an entry of the dataset that is being replaced is an input. */
static faro_status look_for_input(void *context, int dir_fd, const char *name, bool is_dir)
{
    struct sink *sink = context;
    struct stat about;
    if (sink->options->sync || directory_stat(dir_fd, name, &about) != 0)
        return FARO_OK;
    sink->options->sync = sink_replaces_input(sink, &about);
    /* What cannot be listed is for the builder to report. */
    if (is_dir && !sink->options->sync)
        directory_list(dir_fd, name, look_for_input, sink);
    return FARO_OK;
}

faro_status dataset_sink_open_builder(struct sink *sink)
{
    const struct sink_options *options = sink->options;
    for (size_t i = 0; options->force && i < options->paths.count; i++) {
        int fd = open(options->paths.items[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0) {
            look_for_input(sink, fd, ".", true);
            close(fd);
        }
    }
    struct dataset_target target = {options->paths.items, options->paths.count, options->force,
                                    options->sync, options->publish_hook};
    return dataset_builder_open(sink->job->engine, &target, &sink->builder);
}

static faro_status commit(struct sink *sink)
{
    stats_phase(&sink->job->stats, "commit", 0);
    return dataset_builder_commit(sink->builder, &sink->options->schema);
}

faro_status dataset_sink_open(struct job *job, struct sink_options *options, struct sink **sink)
{
    static const struct sink_methods methods = {.commit = commit};
    TRY(sink_create(job, options, &methods, sizeof **sink, sink));
    return dataset_sink_open_builder(*sink);
}
