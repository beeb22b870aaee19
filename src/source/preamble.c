#include "source/preamble.h"

#include "base/option_names.h"
#include "format/header.h"
#include "source/dialect.h"

/* Starts the last comment of a VCF, which names its samples. */
#define VCF_COLUMNS "#CHROM\t"

static faro_status append(struct job *job, struct bytes text, struct preamble *preamble)
{
    if (preamble->size + text.size > job->record_limit_bytes)
        return fail_at(engine_refuse_record(job->engine),
                       "the comments and header count as one record");
    TRY(region_grow(&preamble->text, job->budget, preamble->size + text.size));
    memcpy(preamble->text.data + preamble->size, text.data, text.size);
    preamble->size += text.size;
    return FARO_OK;
}

static faro_status keep(struct source *source, struct bytes unit, struct preamble *preamble)
{
    faro_status status = append(source->input->job, unit, preamble);
    if (status != FARO_OK)
        return input_blame(source->input, source->index, source->scan.lines + 1, status);
    source_skip(source, unit);
    return FARO_OK;
}

static faro_status read_mark(struct source *source, struct preamble *preamble)
{
    struct bytes mark = bytes_of_string(BYTE_ORDER_MARK);
    if (bytes_start_with(source_ahead(source), mark))
        TRY(keep(source, (struct bytes){source_ahead(source).data, mark.size}, preamble));
    preamble->mark_bytes = preamble->size;
    return FARO_OK;
}

static faro_status skip_lines(struct source *source, const struct worker *worker)
{
    for (uint64_t left = source->input->state->options.skip_lines; left; left--) {
        struct bytes line;
        TRY(source_peek_line(source, worker, &line));
        if (!line.size)
            break;
        source_skip(source, line);
    }
    return FARO_OK;
}

/* Blank lines among the comments, or above the header, are dropped. */
static bool is_gap(const struct input *input, struct bytes line)
{
    const struct input_state *state = input->state;
    if (input->format.kind == FORMAT_FASTA)
        return !format_content(&input->format, line).size;
    return (state->has_header || state->options.comments.count) &&
           format_is_blank(&input->format, line);
}

/* *separator is set if a line names one. */
static faro_status read_comments(struct source *source, const struct worker *worker,
                                 struct preamble *preamble, uint8_t *separator)
{
    const struct input *input = source->input;
    for (;;) {
        struct bytes line;
        TRY(source_peek_line(source, worker, &line));
        uint8_t named = dialect_named_separator(&input->format, line);
        *separator = named ?: *separator;
        if (row_is_comment(&input->state->options.comments, line))
            TRY(keep(source, line, preamble));
        else if (named || (line.size && is_gap(input, line)))
            source_skip(source, line);
        else
            return FARO_OK;
    }
}

static faro_status copy_from_manifest(struct source *source, struct preamble *preamble)
{
    const struct schema *schema = &source->dataset->manifest.schema;
    struct bytes mark = bytes_of_string(BYTE_ORDER_MARK);
    if (!schema->header.size)
        return FARO_OK;
    TRY(region_reserve(&preamble->text, source->input->job->budget, schema->header.size));
    memcpy(preamble->text.data, schema->header.data, schema->header.size);
    preamble->size = schema->header.size;
    preamble->mark_bytes = bytes_start_with(schema->header, mark) ? mark.size : 0;
    preamble->header_bytes = MIN(schema->names.size, preamble->size - preamble->mark_bytes);
    return FARO_OK;
}

/* {format} and a GNU-style sort set the line end themselves, and would misread another one. */
static faro_status check_dataset_line_end(const struct source *source)
{
    const struct format *own = &source->dataset->manifest.schema.format;
    const struct format *read = &source->input->format;
    if (!format_is_text(own) || !format_is_text(read) || own->terminator == read->terminator)
        return FARO_OK;
    const char *remedy = !own->terminator    ? "add {zero-terminated}"
                         : !read->terminator ? "drop {zero-terminated}"
                                             : "name a key with {by}, and give no {format}";
    return fail(FARO_E_ARGUMENT, "the records of %s end with %s; %s", source->dataset->path,
                own->terminator ? quoted_text((struct bytes){&own->terminator, 1}).text : "NUL",
                spell_options(remedy).text);
}

faro_status preamble_read(struct source *source, const struct worker *worker,
                          struct input *undecided, struct preamble *preamble)
{
    const struct input_state *state = source->input->state;
    if (state->options.as_hadoop && !source->reader && format_is_text(&source->input->format)) {
        struct bytes mark = bytes_of_string(BYTE_ORDER_MARK);
        TRY(dialect_decode(source, worker));
        if (bytes_start_with(source_ahead(source), mark))
            source_skip(source, (struct bytes){source_ahead(source).data, mark.size});
    }
    if (source->reader)
        TRY(check_dataset_line_end(source));
    if (state->options.raw || state->borrows)
        return FARO_OK;
    if (source->reader) {
        /* --format csv names no separator, so a dataset's own is used, as a file's would be. */
        const struct format *own = &source->dataset->manifest.schema.format;
        if (undecided && own->kind == FORMAT_CSV)
            dialect_detect_format(undecided, own->separator, (struct bytes){0});
        return copy_from_manifest(source, preamble);
    }
    if (format_is_text(&source->input->format)) {
        uint8_t separator = 0;
        TRY(dialect_decode(source, worker));
        TRY(read_mark(source, preamble));
        TRY(skip_lines(source, worker));
        TRY(read_comments(source, worker, preamble, &separator));
        if (undecided)
            dialect_detect_format(undecided, separator, source_ahead(source));
    }
    if (!state->has_header)
        return FARO_OK;
    struct bytes header;
    TRY(source_peek(source, worker, &header));
    preamble->header_bytes = header.size;
    return header.size ? keep(source, header, preamble) : FARO_OK;
}

/*
 * Whether each name in `b` picks the same column in `a`. So line ends, needless quotes and letter
 * case make no difference.
 */
static faro_status compare_names(const struct format *format, struct bytes a, struct bytes b,
                                 bool *agree)
{
    struct header_names ours = {0}, theirs = {0};
    faro_status status =
        header_names_read(format, a, &ours) ?: header_names_read(format, b, &theirs);
    *agree = ours.count == theirs.count;
    for (size_t i = 0, found; status == FARO_OK && *agree && i < ours.count; i++)
        *agree = bytes_equal(ours.names[i], theirs.names[i]) ||
                 (header_names_find(&ours, theirs.names[i], &found) == FARO_OK && found == i);
    header_names_free(&ours);
    header_names_free(&theirs);
    return status;
}

static bool contents_agree(const struct format *format, struct bytes a, struct bytes b)
{
    if (!a.size || !b.size)
        return a.size == b.size;
    return bytes_equal(format_content(format, a), format_content(format, b));
}

static struct short_text header_text(const struct format *format, struct bytes header)
{
    return header.size ? quoted_text(format_content(format, header)) : (struct short_text){"none"};
}

/* Removes the first line from `lines`, and returns it. */
static struct bytes take_line(const struct format *format, struct bytes *lines)
{
    const uint8_t *end = memchr(lines->data, format->terminator, lines->size);
    struct bytes line = {lines->data, end ? (size_t)(end + 1 - lines->data) : lines->size};
    *lines = (struct bytes){lines->data + line.size, lines->size - line.size};
    return line;
}

/* The #CHROM line, or else an empty text at the end of `comments`. */
static struct bytes find_vcf_columns(const struct format *format, struct bytes comments)
{
    while (comments.size) {
        struct bytes line = take_line(format, &comments);
        if (bytes_start_with(line, bytes_of_string(VCF_COLUMNS)))
            return line;
    }
    return comments;
}

/* *repeats says whether `comments` have the input's own #CHROM line. */
static faro_status check_vcf_columns(const struct input *input, struct bytes comments,
                                     bool *repeats)
{
    const struct format *format = &input->format;
    struct bytes theirs = find_vcf_columns(format, comments), ours = {0};
    if (theirs.size)
        ours = find_vcf_columns(format, preamble_comments(&input->state->preamble));
    *repeats = ours.size;
    if (!ours.size || contents_agree(format, ours, theirs))
        return FARO_OK;
    return fail(FARO_E_INPUT,
                "the #CHROM line differs from that of %s, so calls would land under other "
                "samples; give the inputs the same samples, or join them with bcftools merge",
                input->name);
}

/* One separator serves all operands, as their records are written out unchanged. */
static faro_status check_separator(const struct source *source, struct bytes header)
{
    const struct input *input = source->input;
    const struct format *format = &input->format;
    struct bytes rest = header.size ? header : source_ahead(source);
    if (format->kind != FORMAT_CSV || !rest.size || input->state->width < 2 ||
        (!header.size && !input->state->checks.picked))
        return FARO_OK;
    uint8_t other = fields_other_separator(format, take_line(format, &rest));
    if (!other)
        return FARO_OK;
    return fail(FARO_E_INPUT,
                "the separator seems to be %s, but is %s in %s; save the inputs with the same one",
                separator_argument(other).text, separator_argument(format->separator).text,
                input->name);
}

static faro_status check_columns(const struct source *source, const struct preamble *preamble)
{
    const struct input *input = source->input;
    struct bytes header = preamble_header(preamble);
    bool empty = !header.size && source_ended(source), repeats;
    bool agree = empty || contents_agree(&input->format, header, input->header);
    TRY(check_separator(source, header));
    if (!agree && format_is_table(&input->format))
        TRY(compare_names(&input->format, input->header, header, &agree));
    if (!agree)
        return fail(FARO_E_INPUT,
                    "the header %s differs from %s in %s; give the inputs the same columns, or "
                    "use {no-header} if they have no header",
                    header_text(&input->format, header).text,
                    header_text(&input->format, input->header).text, input->name);
    return check_vcf_columns(input, preamble_comments(preamble), &repeats);
}

faro_status preamble_check(const struct source *source, const struct preamble *preamble)
{
    const struct input *input = source->input;
    struct input_state *state = input->state;
    if (state->borrows)
        return FARO_OK;
    faro_status status = check_columns(source, preamble);
    if (status != FARO_OK)
        return input_blame(input, source->index, MAX(source->scan.lines, 1), status);
    struct bytes comments = preamble_comments(preamble);
    if (comments.size && !state->options.all_comments &&
        !bytes_equal(comments, preamble_comments(&state->preamble)) &&
        !atomic_exchange(&state->warned_of_comments, true))
        job_warn(input->job,
                 "%s has other comment lines than %s, and only the latter's are kept; "
                 "{all-comments} keeps all",
                 source->operand->name, input->name);
    return FARO_OK;
}

faro_status preamble_move_comments(const struct input *input, struct bytes lines,
                                   struct preamble *moved)
{
    while (lines.size) {
        struct bytes line = take_line(&input->format, &lines);
        bool repeats;
        TRY(check_vcf_columns(input, line, &repeats));
        if (!repeats)
            TRY(append(input->job, line, moved));
    }
    return FARO_OK;
}

faro_status preamble_insert_comments(const struct input *input, struct preamble *preamble,
                                     const struct preamble *moved)
{
    if (!moved->size)
        return FARO_OK;
    size_t at =
        find_vcf_columns(&input->format, preamble_comments(preamble)).data - preamble->text.data;
    size_t rest = preamble->size - at;
    TRY(append(input->job, preamble_comments(moved), preamble));
    memmove(preamble->text.data + at + moved->size, preamble->text.data + at, rest);
    memcpy(preamble->text.data + at, moved->text.data, moved->size);
    return FARO_OK;
}

faro_status input_open_source(const struct input *input, struct worker *worker,
                              struct source *source)
{
    worker->position = (struct position){source->index, 0};
    TRY(source_open(source, input, worker));
    struct preamble preamble = {0};
    faro_status status = preamble_read(source, worker, NULL, &preamble);
    if (status == FARO_OK)
        status = preamble_check(source, &preamble);
    region_free(&preamble.text);
    return status;
}
