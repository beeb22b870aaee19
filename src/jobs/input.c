/* Opens an input: looks at every operand, settles the format, and reads as far as one record. */
#include <stdlib.h>

#include "jobs/input_dialect.h"
#include "jobs/input_directory.h"
#include "jobs/input_sample.h"
#include "jobs/input_screen.h"
#include "jobs/input_supply.h"

bool input_options_describe_records(const struct input_options *options)
{
    return options->by || options->format || options->header == INPUT_HEADER_PRESENT ||
           options->comments.count || options->all_comments || options->nulls.count ||
           options->skip_lines || options->escape || options->encoding || options->number_format ||
           options->rejects;
}

PRINTF_LIKE(1) static void warn_nobody(const char *format, ...)
{
    (void)format;
}

static faro_status input_make(const struct input *model, const struct input_options *options,
                              struct input **made)
{
    struct input *input = malloc(sizeof *input);
    struct supply *supply = malloc(sizeof *supply);
    if (!input || !supply) {
        free(input);
        free(supply);
        return fail_memory();
    }
    *supply = (struct supply){.options = *options,
                              .path_texts.budget = &model->engine->budget,
                              .record_bytes = 1,
                              .most_open = 1,
                              .findings = &supply->own_findings,
                              .own_findings.mutex = PTHREAD_MUTEX_INITIALIZER,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    supply->options.warn = options->warn ?: warn_nobody;
    *input = *model;
    input->operand_count = 0;
    input->supply = supply;
    *made = input;
    return FARO_OK;
}

static faro_status allocate_operands(struct input *input, size_t count)
{
    input->supply->operands = calloc(count, sizeof(struct operand));
    if (!input->supply->operands)
        return fail_memory();
    input->operand_count = count;
    return FARO_OK;
}

/* To GNU sort, a directory is an error. */
static faro_status list_operands(struct input *input, const char *const *paths, size_t count)
{
    struct supply *supply = input->supply;
    input->paths = paths;
    if (supply->options.raw)
        return allocate_operands(input, count);
    for (size_t i = 0; i < count; i++)
        TRY(directory_expand(paths[i], &supply->path_texts));
    struct records texts = arena_records(&supply->path_texts);
    input->paths = supply->paths = calloc(texts.count, sizeof *supply->paths);
    if (!supply->paths)
        return fail_memory();
    for (size_t i = 0; i < texts.count; i++)
        supply->paths[i] = (const char *)records_value(&texts, i).data;
    return allocate_operands(input, texts.count);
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
    TRY(dialect_apply_options(options, &format));
    input->supply->separator_is_known |= dataset != NULL;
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

static faro_status describe_operands(struct input *input)
{
    struct supply *supply = input->supply;
    const char *witness = NULL;
    for (size_t i = 0; i < input->operand_count; i++) {
        struct operand *operand = &supply->operands[i];
        TRY(operand_describe(input->engine, input->paths[i], operand, &supply->dataset));
        if (supply->options.all_comments && operand->kind == OPERAND_PIPE)
            TRY(operand_spool(input->engine, operand));
        if (supply->options.encoding)
            operand->reading_bytes += TRANSCODER_BYTES;
        count_operand(input, operand, supply->dataset);
        TRY(infer_format(input, operand, supply->dataset, &witness));
        if (supply->dataset && input->operand_count == 1) {
            input->dataset = input->is_screened ? NULL : supply->dataset;
            operand->dataset = supply->dataset;
            operand->range = dataset_whole(supply->dataset);
        } else {
            dataset_close(supply->dataset);
            supply->dataset = NULL;
        }
    }
    supply->format_is_known = supply->options.format || witness;
    supply->separator_is_known |= supply->options.separator_given;
    if (input->stored_bytes == INPUT_SIZE_UNKNOWN)
        input->stored_bytes = 0;
    /* Decoders may have a quarter of the memory, which the feeds then do without. */
    size_t fitting = input->engine->work_bytes / 4 / MAX(supply->reading_bytes, 1);
    if (!supply->options.sequential && !input->is_screened)
        supply->most_open = CLAMP(fitting, 1, MIN(input->engine->workers, input->operand_count));
    return FARO_OK;
}

static faro_status check_options(const struct input_options *options, const struct format *format)
{
    for (size_t i = 0; i < options->comments.count; i++)
        if (!*options->comments.items[i] || !format_is_text(format))
            return fail(FARO_E_ARGUMENT, "--comment needs a prefix, and a format that has lines");
    if (options->all_comments && !options->comments.count)
        return fail(FARO_E_ARGUMENT, "--all-comments needs their prefix; add --comment '#'");
    if (options->all_comments && !format_is_table(format) && format->kind != FORMAT_JSONL)
        return fail(FARO_E_ARGUMENT,
                    "a line within a record of %s is no comment; drop --all-comments",
                    format_name(format).text);
    if ((options->skip_lines || options->encoding) && !format_is_text(format))
        return fail(FARO_E_ARGUMENT, "--skip-lines and --encoding are for text, which %s is not",
                    format_name(format).text);
    if (options->escape && format->kind == FORMAT_LINES)
        return fail(FARO_E_ARGUMENT, "--escape is for quoted fields; add --format csv");
    return format_check(format);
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
    TRY(dialect_apply_options(options, format));
    input->supply->has_header = options->header == INPUT_HEADER_BY_FORMAT
                                    ? format->kind == FORMAT_CSV || (format->kind == FORMAT_LINES &&
                                                                     options_name_columns(options))
                                    : options->header == INPUT_HEADER_PRESENT;
    return check_options(options, format);
}

static void show_preamble(struct input *input)
{
    const struct preamble *preamble = &input->supply->preamble;
    input->top = (struct bytes){preamble->text.data, preamble->size};
    input->header = preamble_header(preamble);
}

/* Makes an operand's preamble the input's, unless an earlier operand had a header. */
static faro_status adopt_preamble(struct input *input, const struct source *source,
                                  struct preamble *preamble)
{
    struct supply *supply = input->supply;
    bool settles = preamble->size > preamble->mark_bytes || !source_ended(source);
    bool only_comments = preamble_comments(&supply->preamble).size && !preamble->header_bytes;
    if (input->header.size || only_comments || !settles)
        return preamble_check(source, preamble);
    region_free(&supply->preamble.text);
    supply->preamble = *preamble;
    preamble->text = (struct region){0};
    input->name = source->operand->name;
    show_preamble(input);
    return FARO_OK;
}

/* Skips blank lines, and shows the record after them, if any. */
static faro_status find_first_record(struct input *input, struct source *source,
                                     struct bytes *first)
{
    struct row_tally blanks = {0, source->scan.lines + 1};
    for (;; blanks.count++) {
        faro_status status = source_peek(source, NULL, first);
        /* A record without an end is for the screen to deal with. */
        if (input->is_screened && (status == FARO_E_INPUT || status == FARO_E_LIMIT))
            status =
                format_is_text(&input->format) ? source_peek_line(source, NULL, first) : FARO_OK;
        TRY(status);
        if (!first->size || !format_is_blank(&input->format, *first))
            break;
        source_skip(source, *first);
    }
    /* Once the comments have been gathered, these lines are met again. */
    if (input->supply->options.all_comments)
        return FARO_OK;
    return findings_add_rows(input, source->index, ROW_BLANK, &blanks);
}

static faro_status keep_sample(struct input *input, const struct source *source, size_t first_size)
{
    struct supply *supply = input->supply;
    struct bytes ahead = source_ahead(source);
    size_t size = MAX(first_size, MIN(ahead.size, SOURCE_PROBE_BYTES));
    supply->sample_is_file = !source->reader;
    supply->sample_line = source->scan.lines + 1;
    if (!size)
        return FARO_OK;
    TRY(region_reserve(&supply->first, &input->engine->budget, size + 1));
    uint8_t *copy = memcpy(supply->first.data, ahead.data, size);
    if (source->drained && size == ahead.size && copy[size - 1] != input->format.terminator)
        copy[size++] = input->format.terminator;
    supply->sample = (struct bytes){copy, size};
    input->first = (struct bytes){copy, first_size};
    return FARO_OK;
}

static faro_status note_first_record(struct input *input, struct source *source)
{
    struct supply *supply = input->supply;
    struct bytes first = {0};
    if (!supply->options.raw) {
        dialect_settle_rows(input, source_ahead(source));
        TRY(find_first_record(input, source, &first));
    }
    TRY(keep_sample(input, source, first.size));
    struct bytes ahead = source_ahead(source);
    supply->record_bytes = MAX(first.size, 1);
    if (format_is_text(&input->format))
        supply->record_bytes = MAX(ahead.size * input->format.lines /
                                       MAX(scan_count(ahead, input->format.terminator), 1),
                                   1);
    /* A short pipe has shown its size by now, and a file in /proc that it gave a false one. */
    if (source->drained && source->index + 1 == input->operand_count)
        input->size_bytes = ahead.size ? ahead.size + 1 : 0;
    else if (input->size_bytes < ahead.size || source->transcoder.encoding)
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
        supply_count_bytes(input, source);
        supply_drop(supply, source);
    }
    input->is_empty = !input->header.size && !input->size_bytes;
    return FARO_OK;
}

faro_status input_bind(const struct input *input, const char *columns, struct key_spec **key)
{
    struct key_options options = {
        .by = columns, .header = input->header, .input_is_empty = input->is_empty};
    faro_status status = key_spec_open(&input->format, &options, key);
    return status == FARO_OK ? FARO_OK : fail_at(status, "%s", input->name);
}

static faro_status settle(struct input *input, const char *const *paths, size_t count)
{
    const struct input_options *options = &input->supply->options;
    TRY(list_operands(input, paths, count));
    TRY(describe_operands(input));
    TRY(settle_format(input));
    if (options->rejects)
        TRY(rejects_check(input));
    TRY(read_to_first_record(input));
    TRY(sample_check(input));
    if (options->raw)
        return FARO_OK;
    TRY(input_bind(input, options->by, &input->key));
    if (options->all_comments) {
        TRY(input_rewind(input));
        TRY(screen_gather_comments(input));
        show_preamble(input);
    }
    return FARO_OK;
}

faro_status input_open(struct faro_engine *engine, const char *const *operands, size_t count,
                       const struct input_options *options, struct input **opened)
{
    struct input model = {.engine = engine,
                          .format = format_of_kind(FORMAT_LINES),
                          .is_screened = options->rejects || options->all_comments,
                          .rewindable = true};
    struct input *input;
    TRY(input_make(&model, options, &input));
    faro_status status = settle(input, operands, count);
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
    struct input *input;
    TRY(input_make(whole, &whole->supply->options, &input));
    struct supply *supply = input->supply;
    supply->borrows = true;
    if (allocate_operands(input, 1) != FARO_OK) {
        input_close(input);
        return FARO_E_MEMORY;
    }
    input->first = (struct bytes){0};
    input->size_bytes = INPUT_SIZE_UNKNOWN;
    input->stored_bytes = 0;
    supply->findings = whole->supply->findings;
    supply->checks = whole->supply->checks;
    supply->blanks_may_be_rows = whole->supply->blanks_may_be_rows;
    supply->record_bytes = whole->supply->record_bytes;
    supply->reading_bytes = whole->supply->reading_bytes;
    supply->operands[0] = whole->supply->operands[0];
    supply->operands[0].range = range;
    *opened = input;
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
    for (size_t i = 0; i < input->operand_count; i++)
        operand_close(&supply->operands[i]);
    rejects_close(&supply->rejects);
    region_free(&supply->preamble.text);
    region_free(&supply->first);
    arena_free(&supply->path_texts);
    free(supply->own_findings.list);
    free(supply->paths);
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
    supply->findings->complete |= supply->records && input_ended(input);
    while (supply->sources)
        supply_drop(supply, supply->sources);
    input->engine->stats.records_in -= supply->records;
    input->engine->stats.bytes_in -= supply->bytes;
    supply->records = supply->bytes = supply->next_operand = 0;
    return FARO_OK;
}

faro_status input_finish(const struct input *input)
{
    struct supply *supply = input->supply;
    if (supply->findings->reported)
        return FARO_OK;
    supply->findings->reported = true;
    if (supply->options.rejects)
        TRY(rejects_finish(input));
    return findings_report(input);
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
    struct preamble preamble = {0};
    faro_status status = preamble_read(source, worker, NULL, &preamble);
    if (status == FARO_OK)
        status = preamble_check(source, &preamble);
    region_free(&preamble.text);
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
