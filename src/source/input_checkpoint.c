/*
 * Between rounds each open source stands at the start of a record, where the scanner's state is
 * nothing but its counts: even CSV has no quote open there.
 */
#include "source/input_checkpoint.h"

#include <stdlib.h>

#include "source/findings.h"
#include "source/input_state.h"
#include "source/parquet/claims.h"
#include "source/preamble.h"

#define SOURCE_NUMBERS 4

faro_status input_freeze(struct input *input)
{
    for (size_t i = 0; i < input->operand_count; i++) {
        struct operand *operand;
        TRY(operand_table_load(input->state->operands, i, &operand));
        faro_status status = FARO_OK;
        if (operand->kind != OPERAND_FILE || operand->owns_fd)
            status = fail(FARO_E_ARGUMENT,
                          "{resume} reads only regular files, and %s is %s; save it to a file",
                          operand->name,
                          operand->kind == OPERAND_DATASET ? "a dataset" : "a pipe or a device");
        free(operand);
        TRY(status);
    }
    input->state->frozen_count = input->operand_count;
    return FARO_OK;
}

void input_pause_after(struct input *input, uint64_t stored_bytes)
{
    input->state->pause_bytes = input->state->bytes + MAX(stored_bytes, 1);
}

static uint64_t next_record_at(const struct source *source)
{
    if (source->unopened)
        return source->offset;
    if (source->split)
        return source->scanned - source->scan.partial_bytes;
    return (source_is_decoded(source) ? source->decoded_bytes : source->offset) -
           source_ahead(source).size;
}

void input_save_mark(const struct input *input, struct packer *packer)
{
    const struct input_state *state = input->state;
    size_t count = 0;
    for (const struct source *source = state->sources; source; source = source->next)
        count += source->last + 1 - source->index;
    pack_number(packer, state->records);
    pack_number(packer, state->next_operand);
    pack_number(packer, count);
    for (const struct source *source = state->sources; source; source = source->next) {
        pack_number(packer, source->index);
        pack_number(packer, source->scan.records ? next_record_at(source) : 0);
        pack_number(packer, source->scan.records);
        pack_number(packer, source->scan.lines);
        for (size_t index = source->index + 1; index <= source->last; index++)
            for (int i = 0; i < SOURCE_NUMBERS; i++)
                pack_number(packer, i ? 0 : index);
    }
    if (state->table)
        pack_number(packer, state->next_row);
}

void input_save_findings(const struct input *input, struct packer *packer)
{
    pack_number(packer, input->state->rejects.records);
    pack_number(packer, input->state->rejects.bytes);
    findings_save(input->state->findings, packer);
}

faro_status input_restore_findings(struct input *input, struct unpacker *unpacker)
{
    struct input_state *state = input->state;
    if (!unpacker->rest.size) {
        state->findings->records = state->records;
        return FARO_OK;
    }
    state->rejects.records = unpack_number(unpacker);
    state->rejects.bytes = unpack_number(unpacker);
    return findings_restore(input, unpacker);
}

static faro_status decode_up_to(struct source *source, struct worker *worker, uint64_t offset)
{
    while (source->decoded_bytes < offset) {
        if (source->drained)
            return source_refuse_shrunk(source);
        source->ahead_at = source->ahead_end;
        TRY(worker_check(worker));
        TRY(source_look_further(source, worker));
        input_count_bytes(source->input, source);
    }
    if (offset < next_record_at(source))
        return fail(FARO_E_CORRUPT, "a mark lies above the records of %s", source->operand->name);
    source->ahead_at = source->ahead_end - (source->decoded_bytes - offset);
    return FARO_OK;
}

static void seek(struct source *source, uint64_t offset)
{
    source->offset = offset;
    source->ahead_at = source->ahead_end = source->read_bytes = 0;
    source->drained = false;
}

faro_status input_reopen_source(const struct input *input, struct worker *worker,
                                struct source *source)
{
    uint64_t offset = source->offset;
    struct scan_state scan = source->scan;
    source->offset = 0;
    source->scan = (struct scan_state){0};
    TRY(input_open_source(input, worker, source));
    if (!scan.records)
        return FARO_OK;
    if (source_is_decoded(source))
        TRY(decode_up_to(source, worker, offset));
    else
        seek(source, offset);
    source->scan = scan;
    return FARO_OK;
}

/* They are left unopened, since this run may have memory for fewer decoders than the last had. */
static faro_status unpack_sources(struct input_state *state, struct unpacker *unpacker)
{
    struct source **link = &state->sources, *previous = NULL;
    for (size_t count = unpack_count(unpacker, SOURCE_NUMBERS); count; count--) {
        struct source saved = {.unopened = true};
        saved.index = saved.last = unpack_number(unpacker);
        saved.offset = unpack_number(unpacker);
        saved.scan.records = unpack_number(unpacker);
        saved.scan.lines = unpack_number(unpacker);
        unpacker->bad |=
            (previous && saved.index <= previous->last) || saved.index >= state->next_operand;
        TRY(unpack_check(unpacker));
        /* Neighbours that have not been begun become one source again. */
        if (previous && previous->last + 1 == saved.index && !previous->scan.records &&
            !saved.scan.records) {
            previous->last++;
            continue;
        }
        if (!(previous = *link = malloc(sizeof saved)))
            return fail_memory();
        *previous = saved;
        link = &previous->next;
    }
    return unpack_check(unpacker);
}

/* The stored bytes before the mark that need not be read again. */
static faro_status count_bytes_passed(const struct input_state *state, uint64_t *bytes)
{
    const struct source *source = state->sources;
    for (size_t i = 0; i < state->next_operand; i++) {
        struct operand operand;
        TRY(operand_table_get(state->operands, i, &operand));
        if (source && source->last < i)
            source = source->next;
        if (!source || i < source->index)
            *bytes += operand.end - operand.begin;
        else if (source->scan.records && operand.codec == CODEC_NONE)
            *bytes += MIN(source->offset, operand.end) - operand.begin;
    }
    return FARO_OK;
}

/* For Parquet, a mark also has a row of the next operand. Adds the stored bytes before that row. */
static faro_status unpack_row(const struct input *input, struct unpacker *unpacker, uint64_t *bytes)
{
    struct input_state *state = input->state;
    struct operand operand = {0};
    if (state->next_operand < input->operand_count)
        TRY(operand_table_get(state->operands, state->next_operand, &operand));
    state->next_row = unpack_at_most(unpacker, operand.rows);
    unpacker->bad |= state->sources != NULL;
    *bytes += state->next_row ? stored_bytes_of_rows(&operand, state->next_row) : 0;
    return unpack_check(unpacker);
}

faro_status input_restore_mark(struct input *input, struct unpacker *unpacker)
{
    struct input_state *state = input->state;
    struct stats *stats = &input->job->stats;
    TRY(input_rewind(input));
    stats->resumed_records = state->records = unpack_number(unpacker);
    state->next_operand = unpack_at_most(unpacker, input->operand_count);
    TRY(unpack_sources(state, unpacker));
    uint64_t passed_bytes = 0;
    TRY(count_bytes_passed(state, &passed_bytes));
    if (state->table)
        TRY(unpack_row(input, unpacker, &passed_bytes));
    stats->resumed_bytes = passed_bytes;
    stats->done_bytes += stats->resumed_bytes;
    return FARO_OK;
}
