#include "source/record_filter.h"

#include "format/scan.h"
#include "source/findings.h"
#include "source/rejects.h"

#define GATHER_CHUNK_BYTES MIB

/* One chunk on its way through the filter. */
struct pass {
    struct record_filter *filter;
    struct source *source;
    const struct input *input;
    const struct format *format;
    struct chunk *chunk;
    size_t at;
    uint64_t kept;
};

static faro_status check_key(const struct pass *pass, const struct key_spec *key,
                             struct bytes record)
{
    struct bytes unused;
    return key ? key_of_record(key, record, &pass->filter->keys, &unused) : FARO_OK;
}

/* Fails if the job would fail on this record, or would warn of its fields. */
static faro_status check_record(const struct pass *pass, struct bytes record, unsigned suspicions)
{
    const struct batch_options *job = &pass->filter->job;
    const struct key_spec *own = pass->input->key;
    enum row_fault fault = row_check(&pass->input->state->checks, pass->format, suspicions, record);
    if (fault == ROW_WIDE || fault == ROW_EMPTY || fault == ROW_SHIFTED ||
        (pass->format->kind == FORMAT_FASTA && *record.data != '>'))
        return FARO_E_INPUT;
    if (key_spec_columns(own)->count) {
        if (!job->key || strcmp(key_spec_by(job->key), key_spec_by(own)) != 0)
            TRY(check_key(pass, own, record));
    } else if (pass->format->kind == FORMAT_JSONL) {
        TRY(json_find(format_content(pass->format, record), NULL, 0, NULL));
    }
    TRY(check_key(pass, job->key, record));
    return job->check ? job->check(job->context, record, &pass->filter->keys) : FARO_OK;
}

/*
 * Marks the next `size` bytes as dropped. Their quotes are overwritten, so that an open one does
 * not make the record cutter run on into the next record.
 */
static faro_status drop(struct pass *pass, size_t size)
{
    struct chunk *chunk = pass->chunk;
    struct region *bits = &pass->filter->dropped;
    if (!chunk->dropped) {
        TRY(region_reserve(bits, pass->input->job->budget, chunk->size / 8 + 1));
        chunk->dropped = memset(bits->data, 0, chunk->size / 8 + 1);
    }
    for (size_t end = pass->at + size; pass->at < end; pass->at++) {
        bits->data[pass->at / 8] |= 1 << pass->at % 8;
        if (pass->format->kind == FORMAT_CSV && chunk->data[pass->at] == '"')
            chunk->data[pass->at] = '\'';
    }
    return FARO_OK;
}

static faro_status reject(struct pass *pass, struct bytes record)
{
    if (!pass->filter->comments)
        TRY(rejects_add(pass->input, record));
    return drop(pass, record.size);
}

/* Empty if `text` has fewer than `count` lines. */
static struct bytes first_lines(const struct format *format, struct bytes text, uint64_t count)
{
    const uint8_t *at = text.data, *end = at + text.size;
    for (; count; count--, at++)
        if (!(at = memchr(at, format->terminator, end - at)))
            return (struct bytes){text.data, 0};
    return (struct bytes){text.data, at - text.data};
}

static faro_status drop_comment(struct pass *pass, struct bytes line)
{
    faro_status status = pass->filter->comments
                             ? preamble_move_comments(pass->input, line, pass->filter->comments)
                             : FARO_OK;
    if (status == FARO_OK)
        return drop(pass, line.size);
    uint64_t above =
        scan_count((struct bytes){pass->chunk->data, pass->at}, pass->format->terminator);
    return input_blame(pass->input, pass->source->index, pass->chunk->line + above, status);
}

/*
 * Drops the comment, or the lines with an unclosed quote, that `text` starts with, and keeps the
 * lines after them. `text` is one record if `is_whole`, and else the rest of the chunk.
 */
static faro_status filter_lines(struct pass *pass, struct bytes text, bool is_whole, bool *dropped)
{
    const struct input_options *options = &pass->input->state->options;
    size_t limit = pass->input->job->record_limit_bytes, before = pass->at;
    uint64_t below = 0;
    if (options->all_comments && row_is_comment(&options->comments, text)) {
        TRY(drop_comment(pass, first_lines(pass->format, text, 1)));
    } else if (options->rejects && pass->format->kind == FORMAT_CSV &&
               (is_whole ? first_lines(pass->format, text, 1).size < text.size
                         : text.size > limit || source_ended(pass->source))) {
        bool broken = scan_check_record(pass->format, text, &below) != FARO_OK || text.size > limit;
        struct bytes lines = first_lines(pass->format, text, text.size > limit ? 1 : below + 1);
        if (broken && lines.size && lines.size <= limit)
            TRY(reject(pass, lines));
    }
    *dropped = pass->at > before;
    return FARO_OK;
}

static faro_status filter_record(struct pass *pass, struct bytes record, unsigned suspicions)
{
    bool blank = format_is_blank(pass->format, record);
    if (!blank && pass->input->state->options.rejects && !pass->filter->comments &&
        record.size <= pass->input->job->record_limit_bytes) {
        faro_status status = check_record(pass, record, suspicions);
        if (status == FARO_E_INPUT || status == FARO_E_LIMIT)
            return reject(pass, record);
        TRY(status);
    }
    pass->kept += !blank;
    pass->at += record.size;
    return FARO_OK;
}

/* Stops where no whole record follows. */
static faro_status filter_records(struct pass *pass)
{
    struct bytes all = {pass->chunk->data, pass->chunk->size};
    for (bool dropped = false; pass->at < all.size;) {
        struct scan_slice slice;
        slice.at[0] = pass->at;
        scan_slice(pass->format, &pass->input->state->checks, all, &slice);
        if (!slice.count) {
            TRY(filter_lines(pass, (struct bytes){all.data + pass->at, all.size - pass->at}, false,
                             &dropped));
            if (!dropped)
                break;
        }
        for (uint32_t i = 0; i < slice.count && pass->at == slice.at[i]; i++) {
            struct bytes record = {all.data + pass->at, slice.at[i + 1] - pass->at};
            TRY(filter_lines(pass, record, true, &dropped));
            if (!dropped)
                TRY(filter_record(pass, record, slice.suspicions));
        }
    }
    return FARO_OK;
}

/* A partial record goes back to the source, or is rejected if the source has ended. */
static faro_status filter_rest(struct pass *pass)
{
    struct chunk *chunk = pass->chunk;
    struct bytes rest = {chunk->data + pass->at, chunk->size - pass->at};
    if (!source_ended(pass->source)) {
        /* A line beyond the limit may follow the chunk, and is for the next read to refuse. */
        if (!rest.size && !scan_in_quotes(&pass->source->scan))
            return FARO_OK;
        if (!pass->at)
            return source_refuse_record(pass->source);
        chunk->size = pass->at;
        return source_put_back(pass->source, rest);
    }
    if (!rest.size || !pass->input->state->options.rejects || scan_is_padding(pass->format, rest))
        return FARO_OK;
    chunk->size = pass->at;
    return pass->filter->comments ? FARO_OK : rejects_add(pass->input, rest);
}

faro_status record_filter_read_chunk(struct record_filter *filter, struct source *source,
                                     struct worker *worker, const struct chunk_room *room,
                                     struct chunk *chunk)
{
    const struct input *input = source->input;
    struct chunk_room own_room = *room;
    own_room.takes_open_quote = true;
    if (input->state->options.rejects && !filter->comments)
        TRY(rejects_open(input));
    TRY(source_read_chunk(source, worker, &own_room, chunk));
    struct pass pass = {filter, source, input, &input->format, chunk, 0, 0};
    filter->keys.budget = input->job->budget;
    TRY(filter_records(&pass));
    TRY(filter_rest(&pass));
    if (filter->keys.keys.size + filter->keys.spare.size > SOURCE_PIECE_BYTES)
        key_buffer_free(&filter->keys);
    chunk->records = pass.kept;
    source->scan.records = chunk->position.record + pass.kept;
    if (format_is_text(pass.format))
        source->scan.lines =
            chunk->line - 1 +
            scan_count((struct bytes){chunk->data, chunk->size}, pass.format->terminator);
    return FARO_OK;
}

void record_filter_free(struct record_filter *filter)
{
    key_buffer_free(&filter->keys);
    region_free(&filter->dropped);
}

static faro_status gather_from(struct record_filter *filter, struct input *input,
                               struct source *source, struct region *buffer)
{
    struct preamble own = {0};
    TRY(source_open(source, input, NULL));
    faro_status status = preamble_read(source, NULL, NULL, &own) ?: preamble_check(source, &own);
    struct bytes comments = preamble_comments(&own);
    if (status == FARO_OK && !bytes_equal(comments, preamble_comments(&input->state->preamble)))
        status = preamble_move_comments(input, comments, filter->comments);
    region_free(&own.text);
    TRY(status);
    struct chunk_room room = {.buffer = buffer,
                              .target_bytes = MIN(GATHER_CHUNK_BYTES, input->job->work_bytes / 4)};
    for (struct chunk chunk; !source_ended(source);)
        TRY(record_filter_read_chunk(filter, source, NULL, &room, &chunk));
    return FARO_OK;
}

faro_status record_filter_gather_comments(struct input *input)
{
    struct preamble moved = {0};
    struct record_filter filter = {.comments = &moved};
    struct region buffer = {0};
    faro_status status = FARO_OK;
    for (size_t i = 0; i < input->operand_count && status == FARO_OK; i++) {
        struct source source = {.index = i};
        status = gather_from(&filter, input, &source, &buffer);
        source_close(&source);
    }
    if (status == FARO_OK)
        status = preamble_insert_comments(input, &input->state->preamble, &moved);
    region_free(&moved.text);
    region_free(&buffer);
    record_filter_free(&filter);
    return status;
}
