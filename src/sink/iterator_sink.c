#include "sink/iterator_sink.h"

#include "format/scan.h"

struct iterator_sink {
    struct sink sink;
    struct team *team;
};

static faro_status lend(struct sink *sink, struct append *append, size_t count)
{
    if (count)
        team_lend(((struct iterator_sink *)sink)->team, append);
    return job_check(sink->job);
}

static faro_status commit(struct sink *sink)
{
    return job_check(sink->job);
}

faro_status iterator_sink_open(struct job *job, struct sink_options *options,
                               struct iterator *iterator, struct sink **sink)
{
    static const struct sink_methods methods = {.place = lend, .commit = commit};
    TRY(sink_create(job, options, &methods, sizeof(struct iterator_sink), sink));
    ((struct iterator_sink *)*sink)->team = iterator->team;
    (*sink)->is_stream = true;
    TRY(sink_set_codec(*sink, ""));
    iterator->format = options->schema.format;
    iterator->header = (*sink)->preamble;
    iterator->header_bytes = (*sink)->preamble_bytes;
    (*sink)->preamble = (struct region){0};
    return FARO_OK;
}

void iterator_free(struct iterator *iterator)
{
    region_free(&iterator->header);
    region_free(&iterator->parts);
}

static faro_status borrow_records(struct iterator *iterator, struct job *job)
{
    region_free(&iterator->parts);
    for (size_t size = 0;;) {
        const void *item;
        TRY(team_borrow(iterator->team, &item));
        const struct append *append = item;
        iterator->rest.size = 0;
        if (!append)
            return FARO_OK;
        iterator->rest = (struct bytes){append->data, append->size};
        if (append->ends_record && !size)
            return FARO_OK;
        TRY(region_grow(&iterator->parts, job->budget, size + append->size));
        memcpy(iterator->parts.data + size, append->data, append->size);
        iterator->rest = (struct bytes){iterator->parts.data, size += append->size};
        if (append->ends_record)
            return FARO_OK;
    }
}

faro_status iterator_next(struct iterator *iterator, struct job *job, faro_bytes *records,
                          size_t capacity, size_t *count)
{
    struct bytes *rest = &iterator->rest;
    if (!rest->size && iterator->team)
        TRY(borrow_records(iterator, job));
    for (*count = 0; *count < capacity && rest->size; ++*count) {
        size_t size = scan_first(&iterator->format, *rest) ?: rest->size;
        records[*count] = (faro_bytes){rest->data, size};
        *rest = (struct bytes){rest->data + size, rest->size - size};
    }
    return FARO_OK;
}
