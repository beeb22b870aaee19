#include "sink/sink.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/file.h"
#include "source/source.h"

faro_status sink_create(struct job *job, struct sink_options *options,
                        const struct sink_methods *methods, size_t size, struct sink **sink)
{
    if (!(*sink = calloc(1, size)))
        return fail_memory();
    **sink = (struct sink){.methods = methods, .job = job, .options = options, .write_depth = 1};
    return FARO_OK;
}

void sink_close(struct sink *sink)
{
    if (!sink)
        return;
    if (sink->methods->close)
        sink->methods->close(sink);
    dataset_builder_close(sink->builder);
    region_free(&sink->preamble);
    region_free(&sink->last_shards);
    free(sink);
}

faro_status sink_set_codec(struct sink *sink, const char *name)
{
    struct bytes header = sink->options->schema.header;
    sink->codec = codec_of_name(name, NULL);
    job_set_aside(sink->job,
                  sink->job->workers * encoder_memory_bytes(sink->codec, sink->options->level));
    if (!header.size)
        return FARO_OK;
    TRY(region_reserve(&sink->preamble, sink->job->budget,
                       encoder_bound(sink->codec, header.size)));
    if (sink->codec == CODEC_NONE) {
        memcpy(sink->preamble.data, header.data, sink->preamble_bytes = header.size);
        return FARO_OK;
    }
    struct encoder *encoder;
    TRY(encoder_open(sink->codec, sink->options->level, sink->job->budget, &encoder));
    faro_status status = encoder_run(encoder, header, sink->preamble.data, &sink->preamble_bytes);
    encoder_close(encoder);
    return status;
}

void sink_exchange_block(uint8_t block[IO_ALIGN], struct append *append)
{
    size_t after = (append->offset + append->size) % IO_ALIGN, own = MIN(after, append->size);
    append->direct = true;
    memcpy(append->head, block, append->offset % IO_ALIGN);
    memcpy(block + after - own, append->data + append->size - own, own);
}

faro_status sink_complete_file(struct sink *sink, int fd, const char *name, const uint8_t *block,
                               uint64_t *end)
{
    struct bytes trailer = encoder_trailer(sink->codec, *end == 0);
    if (block) {
        file_set_direct(fd, false);
        TRY(file_write(fd, name, block, *end % IO_ALIGN, *end & -IO_ALIGN));
    }
    /* After that block, which holds zeroes where the preamble belongs. */
    TRY(file_write(fd, name, sink->preamble.data, sink->preamble_bytes, 0));
    TRY(file_write(fd, name, trailer.data, trailer.size, *end));
    *end += trailer.size;
    sink->job->stats.bytes_out += sink->preamble_bytes + trailer.size;
    return FARO_OK;
}

bool sink_replaces_input(const struct sink *sink, const struct stat *file)
{
    struct input *const *inputs = sink->options->inputs;
    return inputs && (input_reads(inputs[0], file) || (inputs[1] && input_reads(inputs[1], file)));
}
