#include "format/scan.h"

#include <inttypes.h>

#include "base/machine.h"
#include "format/split.h"

/* A CSV chunk is read from every start state. This often, readings that agree are merged. */
#define STRIDE_BYTES (4 * KIB)

const struct scan_kernel *scan_kernel(void)
{
#ifdef __x86_64__
    if (machine_has_avx2())
        return &scan_kernel_avx2;
#endif
    return &scan_kernel_portable;
}

uint64_t scan_count(struct bytes bytes, uint8_t byte)
{
    return scan_kernel()->count(bytes, byte);
}

/*
 * Reads the chunk from all its states at once. Readings that have come to the same state share
 * the work from there on, and one that is inside quotes has nothing to do until the next quote.
 */
static void summarize_csv(const struct format *format, struct bytes chunk,
                          struct scan_summary *summary)
{
    const struct scan_kernel *kernel = scan_kernel();
    int states = format->escape ? QUOTING_STATES : QUOTING_ESCAPED;
    for (int start = 0; start < states; start++)
        summary->from[start].quoting = start;
    for (size_t begin = 0; begin < chunk.size; begin += STRIDE_BYTES) {
        struct bytes stride = {chunk.data + begin, MIN(STRIDE_BYTES, chunk.size - begin)};
        struct scan_outcome steps[QUOTING_STATES];
        unsigned taken = 0;
        int64_t lines = -1;
        for (int start = 0; start < states; start++) {
            struct scan_outcome *outcome = &summary->from[start], *step = &steps[outcome->quoting];
            if (!(taken & 1U << outcome->quoting)) {
                taken |= 1U << outcome->quoting;
                *step = (struct scan_outcome){.quoting = outcome->quoting};
                if (step->quoting != QUOTING_OPEN || format->escape ||
                    memchr(stride.data, '"', stride.size))
                    lines = kernel->tally(format, chunk.data, begin, begin + stride.size, step);
            }
            *outcome = (struct scan_outcome){outcome->records + step->records,
                                             MAX(outcome->cut, step->cut), step->quoting};
        }
        summary->lines += lines < 0 ? kernel->count(stride, format->terminator) : (uint64_t)lines;
    }
}

/* Where the next FASTA record starts after offset `from`, or 0. */
static size_t next_sequence(const struct format *format, struct bytes bytes, size_t from)
{
    const uint8_t *at = bytes.data + from, *end = bytes.data + bytes.size;
    while (++at < end && (at = memchr(at, '>', end - at)))
        if (at[-1] == format->terminator)
            return at - bytes.data;
    return 0;
}

static void summarize_fasta(const struct format *format, struct bytes chunk,
                            struct scan_summary *summary)
{
    summary->lines = scan_count(chunk, format->terminator);
    for (size_t at = 0; (at = next_sequence(format, chunk, at)); summary->from->records++)
        summary->from->cut = at;
}

static bool counts_every_line(const struct format *format)
{
    return format->kind == FORMAT_LINES && format->blanks == BLANK_NONE;
}

void scan_summarize(const struct format *format, struct bytes chunk, struct scan_summary *summary)
{
    *summary = (struct scan_summary){0};
    if (counts_every_line(format))
        summary->lines = scan_count(chunk, format->terminator);
    else if (format->kind == FORMAT_CSV)
        summarize_csv(format, chunk, summary);
    else if (format->kind == FORMAT_FASTA)
        summarize_fasta(format, chunk, summary);
    else if (format_is_text(format))
        summary->lines = scan_kernel()->tally(format, chunk.data, 0, chunk.size, summary->from);
}

static size_t advance_lines(const struct format *format, struct bytes chunk,
                            const struct scan_summary *summary, struct scan_state *state)
{
    uint64_t lines = state->partial_lines + summary->lines;
    state->partial_lines = lines % format->lines;
    if (lines < format->lines)
        return 0;
    state->records += lines / format->lines;
    state->lines += lines - state->partial_lines;
    const uint8_t *end = chunk.data + chunk.size;
    for (uint64_t i = 0; i <= state->partial_lines; i++)
        end = memrchr(chunk.data, format->terminator, end - chunk.data);
    return end + 1 - chunk.data;
}

/* Whether the chunk's first terminator ends a blank line, which its summary could not know. */
static bool starts_blank(const struct format *format, struct bytes chunk,
                         const struct scan_state *state)
{
    size_t spaces = state->has_text ? chunk.size : format_count_spaces(format, chunk);
    return format->blanks != BLANK_NONE && spaces < chunk.size &&
           chunk.data[spaces] == format->terminator;
}

static size_t advance_rows(const struct format *format, struct bytes chunk,
                           const struct scan_summary *summary, struct scan_state *state)
{
    const struct scan_outcome *outcome = &summary->from[state->quoting];
    struct bytes tail = {chunk.data + outcome->cut, chunk.size - outcome->cut};
    state->records += outcome->records - starts_blank(format, chunk, state);
    state->quoting = outcome->quoting;
    state->last_byte = chunk.data[chunk.size - 1];
    state->has_text =
        (state->has_text && !outcome->cut) || format_count_spaces(format, tail) < tail.size;
    state->partial_lines += summary->lines;
    if (outcome->cut) {
        uint64_t tail_lines = scan_count(tail, format->terminator);
        state->lines += state->partial_lines - tail_lines;
        state->partial_lines = tail_lines;
    }
    return outcome->cut;
}

void scan_finish(const struct format *format, struct scan_state *state)
{
    if (format->kind == FORMAT_FASTA && state->partial_bytes)
        *state = (struct scan_state){.records = state->records + 1,
                                     .lines = state->lines + state->partial_lines};
}

static size_t advance_fixed(const struct format *format, struct bytes chunk,
                            struct scan_state *state)
{
    uint64_t bytes = state->partial_bytes + chunk.size;
    state->lines = state->records += bytes / format->record_bytes;
    return bytes < format->record_bytes ? 0 : chunk.size - bytes % format->record_bytes;
}

static size_t advance_prefixed(struct bytes chunk, struct scan_state *state)
{
    size_t at = 0, cut = 0;
    for (uint64_t seen = state->partial_bytes;; seen = 0) {
        for (; seen < LENGTH_PREFIX_BYTES && at < chunk.size; seen++)
            state->length = state->length << 8 | chunk.data[at++];
        if (seen < LENGTH_PREFIX_BYTES)
            return cut;
        uint64_t missing = state->length - (seen - LENGTH_PREFIX_BYTES);
        if (missing > chunk.size - at)
            return cut;
        cut = at += missing;
        state->lines = ++state->records;
    }
}

size_t scan_advance(const struct format *format, struct bytes chunk,
                    const struct scan_summary *summary, struct scan_state *state)
{
    if (!chunk.size)
        return 0;
    /* A FASTA record that ended with the chunk before shows it only now. */
    if (state->last_byte == format->terminator && chunk.data[0] == '>')
        scan_finish(format, state);
    size_t cut = counts_every_line(format)      ? advance_lines(format, chunk, summary, state)
                 : format->kind == FORMAT_FIXED ? advance_fixed(format, chunk, state)
                 : format_is_prefixed(format)   ? advance_prefixed(chunk, state)
                                                : advance_rows(format, chunk, summary, state);
    state->partial_bytes = cut ? chunk.size - cut : state->partial_bytes + chunk.size;
    return cut;
}

/* The size of the record that `bytes` start with. If they lack its length, more than they have. */
static uint64_t binary_record_size(const struct format *format, struct bytes bytes)
{
    if (format->kind == FORMAT_FIXED)
        return format->record_bytes;
    if (bytes.size < LENGTH_PREFIX_BYTES)
        return LENGTH_PREFIX_BYTES;
    return LENGTH_PREFIX_BYTES + (uint64_t)load_be32(bytes.data);
}

void scan_slice(const struct format *format, const struct row_checks *checks, struct bytes chunk,
                struct scan_slice *slice)
{
    bool fasta = format->kind == FORMAT_FASTA;
    if (format_is_text(format) && !fasta) {
        scan_kernel()->index(format, checks, chunk, slice);
        return;
    }
    size_t at = slice->at[0];
    uint32_t count = 0;
    while (count < SLICE_RECORDS && at < chunk.size) {
        /* Each record's offset depends on the one before, so a cache miss would stall the loop. */
        __builtin_prefetch(chunk.data + MIN(at + 2 * KIB, chunk.size));
        if (fasta)
            at = next_sequence(format, chunk, at) ?: chunk.size;
        else
            at += binary_record_size(format, (struct bytes){chunk.data + at, chunk.size - at});
        if (at > chunk.size)
            break;
        slice->at[++count] = at;
    }
    slice->count = count;
    slice->irregular = fasta;
    slice->suspicions = 0;
}

size_t scan_first(const struct format *format, struct bytes bytes)
{
    if (!format_is_text(format)) {
        uint64_t size = binary_record_size(format, bytes);
        return size <= bytes.size ? size : 0;
    }
    if (format->kind == FORMAT_FASTA)
        return next_sequence(format, bytes, 0);
    /* scan_slice() would index a thousand records, so it is given few bytes at first. */
    for (size_t shown = 128;; shown *= 4) {
        struct scan_slice slice;
        slice.at[0] = 0;
        scan_slice(format, NULL, (struct bytes){bytes.data, MIN(shown, bytes.size)}, &slice);
        if (slice.count || shown >= bytes.size)
            return slice.count ? slice.at[1] : 0;
    }
}

size_t scan_first_of_rest(const struct format *format, struct bytes bytes)
{
    size_t size = scan_first(format, bytes);
    bool last = !size && format->kind == FORMAT_FASTA && bytes.size &&
                bytes.data[bytes.size - 1] == format->terminator;
    return last ? bytes.size : size;
}

static uint64_t lines_between(const struct format *format, const uint8_t *from, const uint8_t *to)
{
    return scan_count((struct bytes){from, to - from}, format->terminator);
}

static faro_status check_quotes(const struct format *format, struct bytes record, uint64_t *lines)
{
    const uint8_t *end = record.data + record.size;
    struct splitter splitter = splitter_at(format, record.data, end);
    for (const uint8_t *at = record.data; at < end; at = splitter_stop(&splitter, at) + 1) {
        if (*at != '"')
            continue;
        bool escaped = false;
        const uint8_t *open = at;
        at = closing_quote(open, end, format->escape, &escaped);
        bool ends_field =
            end - at > 1 && (at[1] == format->separator || at[1] == format->terminator ||
                             (at[1] == '\r' && end - at == 3));
        uint64_t spanned = ends_field ? 0 : lines_between(format, open, at);
        if (at < end && !spanned)
            continue;
        *lines = lines_between(format, record.data, open);
        const uint8_t *quote = memchr(open + 1, '"', end - open - 1);
        if (!format->escape && quote && quote[-1] == '\\')
            return row_refuse_escapes();
        if (at == end)
            return fail(FARO_E_INPUT, "unclosed quote: the field that opens here never ends; "
                                      "close it, or use {format lines} if quotes are data");
        return fail(FARO_E_INPUT,
                    "unclosed quote: the field that opens here runs into the middle of another, "
                    "%" PRIu64 " line%s below; close it, or use {format lines} if quotes are data",
                    spanned, spanned == 1 ? "" : "s");
    }
    return FARO_OK;
}

faro_status scan_check_record(const struct format *format, struct bytes record, uint64_t *lines)
{
    *lines = 0;
    if (format->kind == FORMAT_FASTA && *record.data != '>')
        return fail(FARO_E_INPUT, "a FASTA record starts with '>'; drop the lines above the first "
                                  "with {skip-lines N}, or use {format lines}");
    return format->kind == FORMAT_CSV ? check_quotes(format, record, lines) : FARO_OK;
}

bool scan_is_padding(const struct format *format, struct bytes rest)
{
    return format->lines > 1 && scan_count(rest, '\r') + scan_count(rest, '\n') == rest.size;
}

faro_status scan_refuse_partial(const struct format *format, struct bytes partial, uint64_t *lines)
{
    TRY(scan_check_record(format, partial, lines));
    if (format->lines > 1)
        return fail(FARO_E_INPUT,
                    "the last record has only %" PRIu64 " of its %u lines; the input is cut "
                    "short, or is not %s",
                    scan_count(partial, format->terminator), format->lines,
                    format_name(format).text);
    if (format_is_text(format))
        return fail(FARO_E_INPUT, "the last line has no end");
    return fail(FARO_E_INPUT,
                "the last record is partial, with %zu of its %" PRIu64 " bytes; the input is cut "
                "short, or is not %s",
                partial.size, binary_record_size(format, partial), format_name(format).text);
}
