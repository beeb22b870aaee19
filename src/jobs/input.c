/* Opens an input: looks at every operand, settles the format, and reads as far as one record. */
#include <stdlib.h>

#include "jobs/input_supply.h"

static faro_status input_make(const struct input *model, const struct input_options *options,
                              size_t count, struct input **made)
{
    struct input *input = malloc(sizeof *input);
    struct supply *supply = malloc(sizeof *supply);
    struct operand *operands = calloc(count, sizeof *operands);
    if (!input || !supply || !operands) {
        free(input);
        free(supply);
        free(operands);
        return fail_memory();
    }
    *supply = (struct supply){.options = *options,
                              .operands = operands,
                              .record_bytes = 1,
                              .most_open = 1,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    *input = *model;
    input->operand_count = count;
    input->supply = supply;
    *made = input;
    return FARO_OK;
}

static bool stores_plain_bytes(const struct manifest *manifest)
{
    if (manifest->schema.layout != LAYOUT_MAPS && manifest->member_count)
        return codec_of_name(manifest_member_name(manifest, 0), NULL) == CODEC_NONE;
    return manifest->schema.codec == FARO_CODEC_AUTO || manifest->schema.codec == FARO_CODEC_NONE;
}

static uint64_t add_sizes(uint64_t a, uint64_t b)
{
    return a == INPUT_SIZE_UNKNOWN || b == INPUT_SIZE_UNKNOWN ? INPUT_SIZE_UNKNOWN : a + b;
}

static void count_operand(struct input *input, const struct operand *operand,
                          const struct dataset *dataset)
{
    uint64_t stored = INPUT_SIZE_UNKNOWN;
    if (operand->kind == OPERAND_FILE)
        stored = operand->end - operand->begin;
    else if (dataset && stores_plain_bytes(&dataset->manifest))
        stored = dataset->manifest.bytes + dataset->manifest.schema.header.size;
    input->stored_bytes = add_sizes(input->stored_bytes, stored);
    input->size_bytes =
        add_sizes(input->size_bytes, operand->codec == CODEC_NONE ? stored : INPUT_SIZE_UNKNOWN);
    input->rewindable &= operand->kind != OPERAND_PIPE;
    input->supply->reading_bytes = MAX(input->supply->reading_bytes, operand->reading_bytes);
}

/* Takes the format that an operand's name or manifest implies. *witness is the first that did. */
static faro_status infer_format(struct input *input, const struct operand *operand,
                                const struct dataset *dataset, const char **witness)
{
    const struct input_options *options = &input->supply->options;
    struct format format;
    if (options->format)
        return FARO_OK;
    if (dataset) {
        format = dataset->manifest.schema.format;
        if (dataset->manifest.schema.raw || (options->raw && !format_is_text(&format)))
            return fail(FARO_E_ARGUMENT,
                        "%s does not hold lines; describe its records with --format",
                        operand->name);
    }
    if (options->raw || (!dataset && !format_from_path(operand->name, &format)))
        return FARO_OK;
    if (options->separator_given)
        format.separator = options->separator;
    if (*witness && !format_equal(&format, &input->format))
        return fail(FARO_E_ARGUMENT,
                    "%s (%s) and %s (%s) differ in format or separator; convert one, or read both "
                    "alike with --format",
                    *witness, format_name(&input->format).text, operand->name,
                    format_name(&format).text);
    input->format = format;
    *witness = *witness ?: operand->name;
    return FARO_OK;
}

static faro_status describe_operands(struct input *input, const char *const *paths,
                                     const char **witness)
{
    struct supply *supply = input->supply;
    for (size_t i = 0; i < input->operand_count; i++) {
        struct operand *operand = &supply->operands[i];
        TRY(operand_describe(input->engine, paths[i], operand, &supply->dataset));
        count_operand(input, operand, supply->dataset);
        TRY(infer_format(input, operand, supply->dataset, witness));
        if (supply->dataset && input->operand_count == 1) {
            input->dataset = operand->dataset = supply->dataset;
            operand->range = dataset_whole(supply->dataset);
        } else {
            dataset_close(supply->dataset);
            supply->dataset = NULL;
        }
    }
    if (input->stored_bytes == INPUT_SIZE_UNKNOWN)
        input->stored_bytes = 0;
    /* Decoders may have a quarter of the memory, which the feeds then do without. */
    size_t fitting = input->engine->work_bytes / 4 / MAX(supply->reading_bytes, 1);
    if (!supply->options.sequential)
        supply->most_open = CLAMP(fitting, 1, MIN(input->engine->workers, input->operand_count));
    return FARO_OK;
}

static bool names_columns(const struct input_options *options)
{
    bool named = options->by && columns_are_named(options->by);
    for (size_t i = 0; i < options->column_count; i++)
        named |= options->columns[i] && columns_are_named(options->columns[i]);
    return named;
}

static faro_status settle_format(struct input *input)
{
    const struct input_options *options = &input->supply->options;
    struct format *format = &input->format;
    if (options->format)
        TRY(format_parse(options->format, format));
    if (options->zero_terminated)
        format->terminator = '\0';
    if (options->raw)
        return FARO_OK;
    if (options->separator_given)
        format->separator = options->separator;
    if (options->comment && (!*options->comment || !format_is_text(format)))
        return fail(FARO_E_ARGUMENT, "--comment needs a prefix, and a format that has lines");
    input->supply->has_header =
        options->header == INPUT_HEADER_BY_FORMAT
            ? format->kind == FORMAT_CSV || (format->kind == FORMAT_LINES && names_columns(options))
            : options->header == INPUT_HEADER_PRESENT;
    return format_check(format);
}

/* Makes an operand's top the input's, unless an earlier operand had a header. */
static faro_status adopt_top(struct input *input, const struct source *source, struct top *top)
{
    struct supply *supply = input->supply;
    bool settles = top->header_bytes || top->size > top->mark_bytes || !source_ended(source);
    bool only_comments = !input->header.size && supply->comments.size && !top->header_bytes;
    if (input->header.size || only_comments || !settles)
        return top_check(source, top);
    region_free(&supply->top);
    supply->top = top->text;
    top->text = (struct region){0};
    size_t header_at = top->size - top->header_bytes;
    input->name = source->operand->name;
    input->top = (struct bytes){supply->top.data, top->size};
    input->header = (struct bytes){supply->top.data + header_at, top->header_bytes};
    supply->comments =
        (struct bytes){supply->top.data + top->mark_bytes, header_at - top->mark_bytes};
    return FARO_OK;
}

static faro_status note_first_record(struct input *input, struct source *source)
{
    struct supply *supply = input->supply;
    struct bytes first = {0};
    if (!supply->options.raw)
        TRY(top_peek(source, NULL, &first));
    if (first.size) {
        TRY(region_reserve(&supply->first, &input->engine->budget, first.size));
        input->first =
            (struct bytes){memcpy(supply->first.data, first.data, first.size), first.size};
    }
    struct bytes sample = source_ahead(source);
    supply->record_bytes = MAX(first.size, 1);
    if (format_is_text(&input->format))
        supply->record_bytes = MAX(sample.size * input->format.lines /
                                       MAX(scan_count(sample, input->format.terminator), 1),
                                   1);
    /* A short pipe has shown its size by now, and a file in /proc that it gave a false one. */
    if (source->drained && source->index + 1 == input->operand_count)
        input->size_bytes = sample.size ? sample.size + 1 : 0;
    else if (input->size_bytes < sample.size)
        input->size_bytes = INPUT_SIZE_UNKNOWN;
    return FARO_OK;
}

/* Leaves open the first operand that has a record. */
static faro_status read_to_first_record(struct input *input)
{
    struct supply *supply = input->supply;
    input->name = supply->operands[0].name;
    while (supply->next_operand < input->operand_count) {
        size_t index = supply->next_operand++;
        struct source *source = supply->sources = calloc(1, sizeof *source);
        if (!source)
            return fail_memory();
        source->index = index;
        TRY(source_open(source, input, &supply->operands[index], NULL));
        struct top top = {0};
        faro_status status = top_read(source, NULL, &top);
        if (status == FARO_OK)
            status = adopt_top(input, source, &top);
        region_free(&top.text);
        TRY(status);
        TRY(note_first_record(input, source));
        if (!source_ended(source))
            break;
        supply_count_bytes(input, source);
        supply_drop(supply, source);
    }
    return FARO_OK;
}

faro_status input_bind(const struct input *input, const char *columns, struct key_spec **key)
{
    struct key_options options = {.by = columns,
                                  .header = input->header,
                                  .input_is_empty = !input->header.size && !input->size_bytes};
    faro_status status = key_spec_open(&input->format, &options, key);
    if (status != FARO_OK)
        return fail_at(status, "%s", input->name);
    if (columns)
        top_warn_of_missing(input, key_spec_columns(*key));
    return FARO_OK;
}

static faro_status settle(struct input *input, const char *const *paths)
{
    const char *witness = NULL;
    TRY(describe_operands(input, paths, &witness));
    TRY(settle_format(input));
    TRY(read_to_first_record(input));
    if (input->supply->options.raw)
        return FARO_OK;
    if (!input->dataset)
        TRY(top_check_shape(input, witness != NULL));
    return input_bind(input, input->supply->options.by, &input->key);
}

faro_status input_open(struct faro_engine *engine, const char *const *operands, size_t count,
                       const struct input_options *options, struct input **opened)
{
    struct input model = {
        .engine = engine, .format = format_of_kind(FORMAT_LINES), .rewindable = true};
    struct input *input;
    TRY(input_make(&model, options, count, &input));
    faro_status status = settle(input, operands);
    if (status == FARO_OK)
        *opened = input;
    else
        input_close(input);
    return status;
}

faro_status input_open_partitions(const struct input *whole, uint32_t begin, uint32_t end,
                                  struct input **opened)
{
    struct read_range range = {begin, end, 0, whole->dataset->maps};
    TRY(dataset_check_range(whole->dataset, range));
    TRY(input_make(whole, &whole->supply->options, 1, opened));
    struct input *input = *opened;
    struct supply *supply = input->supply;
    input->first = (struct bytes){0};
    input->size_bytes = INPUT_SIZE_UNKNOWN;
    input->stored_bytes = 0;
    supply->borrows = true;
    supply->record_bytes = whole->supply->record_bytes;
    supply->reading_bytes = whole->supply->reading_bytes;
    supply->operands[0] = whole->supply->operands[0];
    supply->operands[0].range = range;
    return FARO_OK;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    struct supply *supply = input->supply;
    while (supply->sources)
        supply_drop(supply, supply->sources);
    if (!supply->borrows)
        key_spec_close(input->key);
    dataset_close(supply->dataset);
    region_free(&supply->top);
    region_free(&supply->first);
    free(supply->operands);
    free(supply);
    free(input);
}

bool input_ended(const struct input *input)
{
    return !input->supply->sources && input->supply->next_operand == input->operand_count;
}

uint64_t input_records(const struct input *input)
{
    return input->supply->records;
}

faro_status input_rewind(struct input *input)
{
    struct supply *supply = input->supply;
    if (!input->rewindable)
        return fail(FARO_E_ARGUMENT, "a pipe cannot be read twice; save it to a file");
    while (supply->sources)
        supply_drop(supply, supply->sources);
    input->engine->stats.records_in -= supply->records;
    input->engine->stats.bytes_in -= supply->bytes;
    supply->records = supply->bytes = supply->next_operand = 0;
    return FARO_OK;
}

bool input_reads(const struct input *input, const struct stat *file)
{
    for (size_t i = 0; i < input->operand_count; i++) {
        const struct operand *operand = &input->supply->operands[i];
        if (operand->device == file->st_dev && operand->inode == file->st_ino)
            return true;
    }
    return false;
}

faro_status supply_open_source(const struct input *input, struct worker *worker,
                               struct source *source)
{
    worker->position = (struct position){source->index, 0};
    TRY(source_open(source, input, &input->supply->operands[source->index], worker));
    struct top top = {0};
    faro_status status = top_read(source, worker, &top);
    if (status == FARO_OK)
        status = top_check(source, &top);
    region_free(&top.text);
    return status;
}

void supply_count_bytes(const struct input *input, struct source *source)
{
    input->supply->bytes += source->read_bytes;
    input->engine->stats.bytes_in += source->read_bytes;
    input->engine->stats.done_bytes += source->read_bytes;
    source->read_bytes = 0;
}

void supply_drop(struct supply *supply, struct source *source)
{
    struct source **link = &supply->sources;
    while (*link != source)
        link = &(*link)->next;
    *link = source->next;
    source_close(source);
    free(source);
}
