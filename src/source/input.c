/* Opens an input: determines the format, and reads as far as the first record. */
#include <stdlib.h>

#include "base/option_names.h"
#include "source/arrow_streams.h"
#include "source/dialect.h"
#include "source/findings.h"
#include "source/input.h"
#include "source/input_state.h"
#include "source/operand_scan.h"
#include "source/parquet/claims.h"
#include "source/parquet/operands.h"
#include "source/parquet/table.h"
#include "source/record_filter.h"
#include "source/rejects.h"
#include "source/sample_checks.h"

bool input_options_describe_records(const struct input_options *options)
{
    return options->by || options->select || options->format ||
           options->header == INPUT_HEADER_PRESENT || options->comments.count ||
           options->all_comments || options->nulls.count || options->skip_lines ||
           options->escape || options->encoding || options->number_format || options->rejects;
}

static faro_status input_make(const struct input *model, const struct input_options *options,
                              struct input **made)
{
    struct input *input = malloc(sizeof *input);
    struct input_state *state = malloc(sizeof *state);
    if (!input || !state) {
        free(input);
        free(state);
        return fail_memory();
    }
    *state =
        (struct input_state){.options = *options,
                             .operands = &state->own_operands,
                             .own_operands = {.operands.job = model->job, .names.job = model->job},
                             .record_bytes = 1,
                             .most_open = 1,
                             .findings = &state->own_findings,
                             .own_findings.mutex = PTHREAD_MUTEX_INITIALIZER,
                             .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .changed = PTHREAD_COND_INITIALIZER};

    *input = *model;
    input->state = state;
    *made = input;
    return FARO_OK;
}

static faro_status check_options(const struct input_options *options, const struct format *format)
{
    for (size_t i = 0; i < options->comments.count; i++)
        if (!*options->comments.items[i] || !format_is_text(format))
            return fail(FARO_E_ARGUMENT, "{comment} needs a prefix, and a format that has lines");
    if (options->all_comments && !options->comments.count)
        return fail(FARO_E_ARGUMENT, "{all-comments} needs their prefix; add {comment '#'}");
    if (options->all_comments && !format_is_table(format) && format->kind != FORMAT_JSONL)
        return fail(FARO_E_ARGUMENT,
                    "a line within a record of %s is no comment; drop {all-comments}",
                    format_name(format).text);
    if ((options->skip_lines || options->encoding) && !format_is_text(format))
        return fail(FARO_E_ARGUMENT, "{skip-lines} and {encoding} are for text, which %s is not",
                    format_name(format).text);
    if (options->escape && format->kind == FORMAT_LINES)
        return fail(FARO_E_ARGUMENT, "{escape} is for quoted fields; add {format csv}");
    return format_check(format);
}

static faro_status choose_format(struct input *input)
{
    const struct input_options *options = &input->state->options;
    struct format *format = &input->format;
    if (options->format)
        TRY(format_parse(options->format, format));
    if (options->zero_terminated)
        format->terminator = '\0';
    if (options->raw)
        return FARO_OK;
    TRY(dialect_apply_options(options, format));
    input->state->has_header = options->header == INPUT_HEADER_BY_FORMAT
                                   ? format->kind == FORMAT_CSV || (format->kind == FORMAT_LINES &&
                                                                    options_name_columns(options))
                                   : options->header == INPUT_HEADER_PRESENT;
    return check_options(options, format);
}

static void expose_preamble(struct input *input)
{
    const struct preamble *preamble = &input->state->preamble;
    input->preamble = (struct bytes){preamble->text.data, preamble->size};
    input->header = preamble_header(preamble);
}

/* Makes an operand's preamble the input's, unless an earlier operand had a header or comments. */
static faro_status adopt_preamble(struct input *input, const struct source *source,
                                  struct preamble *preamble)
{
    struct input_state *state = input->state;
    bool has_content = preamble->size > preamble->mark_bytes || !source_ended(source);
    bool only_comments = preamble_comments(&state->preamble).size && !preamble->header_bytes;
    if (input->header.size || only_comments || !has_content)
        return preamble_check(source, preamble);
    region_free(&state->preamble.text);
    state->preamble = *preamble;
    preamble->text = (struct region){0};
    expose_preamble(input);
    return input_set_name(input, source->operand->name);
}

/* Skips blank lines, and shows the record after them, if any. */
static faro_status find_first_record(struct input *input, struct source *source,
                                     struct bytes *first)
{
    struct row_tally blanks = {0, source->scan.lines + 1};
    for (;; blanks.count++) {
        faro_status status = source_peek(source, NULL, first);
        /* A record without an end is for the filter to deal with. */
        if (input->is_filtered && (status == FARO_E_INPUT || status == FARO_E_LIMIT))
            status =
                format_is_text(&input->format) ? source_peek_line(source, NULL, first) : FARO_OK;
        TRY(status);
        if (!first->size || !format_is_blank(&input->format, *first))
            break;
        source_skip(source, *first);
    }
    /* Once the comments have been gathered, these lines are met again. */
    if (input->state->options.all_comments)
        return FARO_OK;
    return findings_add_rows(input, source->index, ROW_BLANK, &blanks);
}

static faro_status keep_sample(struct input *input, const struct source *source, size_t first_size)
{
    struct input_state *state = input->state;
    struct bytes ahead = source_ahead(source);
    size_t size = MAX(first_size, MIN(ahead.size, SOURCE_PROBE_BYTES));
    state->sample_is_file = !source->reader;
    state->sample_line = source->scan.lines + 1;
    if (!size)
        return FARO_OK;
    TRY(region_reserve(&state->first, input->job->budget, size + 1));
    uint8_t *copy = memcpy(state->first.data, ahead.data, size);
    if (source->drained && size == ahead.size && copy[size - 1] != input->format.terminator)
        copy[size++] = input->format.terminator;
    state->sample = (struct bytes){copy, size};
    input->first = (struct bytes){copy, first_size};
    return FARO_OK;
}

static faro_status note_first_record(struct input *input, struct source *source)
{
    struct input_state *state = input->state;
    struct bytes first = {0};
    if (!state->options.raw) {
        dialect_choose_checks(input, source_ahead(source));
        TRY(find_first_record(input, source, &first));
    }
    TRY(keep_sample(input, source, first.size));
    struct bytes ahead = source_ahead(source);
    state->record_bytes = MAX(first.size, 1);
    if (format_is_text(&input->format))
        state->record_bytes = MAX(ahead.size * input->format.lines /
                                      MAX(scan_count(ahead, input->format.terminator), 1),
                                  1);
    /*
     * By now, a short pipe's size is known, and a file in /proc has shown that its size is false.
     */
    if (source->drained && source->index + 1 == input->operand_count)
        input->size_bytes = ahead.size ? ahead.size + 1 : 0;
    else if (input->size_bytes < ahead.size || source->transcoder.encoding)
        input->size_bytes = INPUT_SIZE_UNKNOWN;
    return FARO_OK;
}

/* Leaves open the first operand that has a record. */
static faro_status read_to_first_record(struct input *input)
{
    struct input_state *state = input->state;
    while (state->next_operand < input->operand_count) {
        size_t index = state->next_operand++;
        struct source *source = state->sources = calloc(1, sizeof *source);
        if (!source)
            return fail_memory();
        source->index = source->last = index;
        TRY(source_open(source, input, NULL));
        struct preamble preamble = {0};
        faro_status status =
            preamble_read(source, NULL, input->header.size ? NULL : input, &preamble);
        if (status == FARO_OK)
            status = adopt_preamble(input, source, &preamble);
        region_free(&preamble.text);
        TRY(status);
        TRY(note_first_record(input, source));
        if (!source_ended(source))
            break;
        input_count_bytes(input, source);
        input_drop(state, source);
    }
    input->is_empty = !input->header.size && !input->size_bytes;
    return FARO_OK;
}

faro_status input_bind(const struct input *input, const char *columns, struct key_spec **key)
{
    struct key_options options = {.by = columns,
                                  .header = input->header,
                                  .input_is_empty = input->is_empty,
                                  .rules = input->rules};
    faro_status status = key_spec_open(&input->format, &options, key);
    return status == FARO_OK ? FARO_OK : fail_at(status, "%s", input->name);
}

static faro_status prepare_parquet(struct input *input)
{
    if (!input->operand_count)
        return fail(FARO_E_INPUT, "%s has no files, so its columns are not known", input->name);
    TRY(parquet_check_options(&input->state->options, input->name, "Parquet"));
    input->is_filtered = false;
    TRY(parquet_table_open(input));
    TRY(input_bind(input, input->state->options.by, &input->key));
    return parquet_claims_open(input);
}

static faro_status prepare_arrow(struct input *input)
{
    if (input->state->options.format && !input->state->options.are_shared)
        return fail(FARO_E_ARGUMENT, "%s holds Arrow rows; drop {format}", input->name);
    TRY(parquet_check_options(&input->state->options, input->name, "Arrow"));
    input->is_filtered = false;
    if (input->state->streams)
        TRY(arrow_streams_open(input));
    return input_bind(input, input->state->options.by, &input->key);
}

static faro_status prepare(struct input *input, const struct operand_list *operands)
{
    const struct input_options *options = &input->state->options;
    TRY(input_scan_operands(input, operands));
    if (input->is_arrow)
        return prepare_arrow(input);
    if (input->format.kind == FORMAT_TYPED)
        return prepare_parquet(input);
    TRY(choose_format(input));
    if (options->rejects)
        TRY(rejects_check(input));
    TRY(read_to_first_record(input));
    TRY(sample_check(input));
    if (options->raw)
        return FARO_OK;
    TRY(input_bind(input, options->by, &input->key));
    if (options->all_comments) {
        TRY(input_rewind(input));
        TRY(record_filter_gather_comments(input));
        input->state->frozen_count = input->operand_count;
        expose_preamble(input);
    }
    return FARO_OK;
}

faro_status input_open(struct job *job, const struct operand_list *operands,
                       const struct input_options *options, struct input **opened)
{
    struct input model = {.job = job,
                          .format = format_of_kind(FORMAT_LINES),
                          .rules = options->rules,
                          .is_filtered = options->rejects || options->all_comments,
                          .rewindable = true};
    struct input *input;
    TRY(input_make(&model, options, &input));
    faro_status status = prepare(input, operands);
    if (status == FARO_OK)
        *opened = input;
    else
        input_close(input);
    return status;
}

faro_status input_open_partitions(const struct input *whole, uint32_t begin, uint32_t end,
                                  struct input **opened)
{
    faro_range range = {begin, end, 0, whole->dataset->maps};
    TRY(dataset_check_range(whole->dataset, range));
    struct input *input;
    TRY(input_make(whole, &whole->state->options, &input));
    struct input_state *state = input->state;
    state->borrows = true;
    input->first = (struct bytes){0};
    input->size_bytes = INPUT_SIZE_UNKNOWN;
    input->stored_bytes = 0;
    state->findings = whole->state->findings;
    state->checks = whole->state->checks;
    state->width = whole->state->width;
    state->record_bytes = whole->state->record_bytes;
    state->reading_bytes = whole->state->reading_bytes;
    state->operands = whole->state->operands;
    state->dataset = whole->state->dataset;
    state->stored_schema = whole->state->stored_schema;
    faro_status status = FARO_OK;
    if ((state->table = whole->state->table)) {
        state->first_operand = state->next_operand = begin;
        input->operand_count = end;
        status = parquet_claims_open(input);
    } else {
        state->range = range;
    }
    if (status == FARO_OK)
        *opened = input;
    else
        input_close(input);
    return status;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    struct input_state *state = input->state;
    while (state->sources)
        input_drop(state, state->sources);
    parquet_claims_close(state->parquet_claims);
    if (!state->borrows) {
        key_spec_close(input->key);
        parquet_table_close(state->table);
        arrow_streams_close(state->streams);
        row_schema_free(&state->schema);
        stored_schema_drop(state->stored_schema);
        dataset_close(state->dataset);
    }
    operand_table_free(&state->own_operands);
    rejects_close(&state->rejects);
    region_free(&state->preamble.text);
    region_free(&state->first);
    free(state->own_findings.list);
    free(state->name);
    free(state);
    free(input);
}

faro_status input_operand_name(const struct input *input, size_t index, char **name)
{
    struct operand *operand;
    TRY(operand_table_load(input->state->operands, index, &operand));
    *name = strdup(operand->name);
    free(operand);
    return *name ? FARO_OK : fail_memory();
}

bool input_may_drop_lines(const struct input *input)
{
    return input->state->options.comments.count || input->state->options.skip_lines ||
           input->is_filtered;
}

bool input_ended(const struct input *input)
{
    return !input->state->sources && input->state->next_operand == input->operand_count;
}

uint64_t input_first_open(const struct input *input, uint64_t from)
{
    for (const struct source *source = input->state->sources; source; source = source->next)
        if (MAX(source->index, source->last) >= from)
            return MAX(source->index, from);
    return MAX(input->state->next_operand, from);
}

uint64_t input_records(const struct input *input)
{
    return input->state->records;
}

faro_status input_rewind(struct input *input)
{
    struct input_state *state = input->state;
    if (!input->rewindable)
        return fail(FARO_E_ARGUMENT, "a pipe cannot be read twice; save it to a file");
    state->findings->complete |= state->records && input_ended(input);
    while (state->sources)
        input_drop(state, state->sources);
    input->job->stats.records_in -= state->records;
    input->job->stats.bytes_in -= state->bytes;
    state->frozen_count = MAX(state->frozen_count, state->next_operand);
    state->records = state->bytes = state->next_row = 0;
    state->next_operand = state->first_operand;
    return FARO_OK;
}

/* Warns of an --order list that matched no value. It probably has "chr1" for "1", or the like. */
static void warn_of_unmatched_lists(const struct input *input)
{
    for (size_t i = 0; input->rules && i < input->rules->order_count; i++) {
        struct column_order *order = &input->rules->orders[i];
        struct records values = record_buffer_records(&order->list.values);
        /* A join's inputs share the lists, and one warning is enough. */
        if (!order->list.has_found && atomic_exchange(&order->list.has_missed, false))
            job_warn(input->job,
                     "no value of column %s is in the list of %s, so they are in byte order; the "
                     "list has values like %s",
                     quoted_text(bytes_of_string(order->column)).text,
                     spell_options("{order}").text, quoted_text(records_value(&values, 0)).text);
    }
}

faro_status input_finish(const struct input *input)
{
    struct input_state *state = input->state;
    if (state->findings->reported)
        return FARO_OK;
    state->findings->reported = true;
    warn_of_unmatched_lists(input);
    if (state->options.rejects)
        TRY(rejects_finish(input));
    return findings_report(input);
}
