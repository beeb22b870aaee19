/*
 * Between rounds each open source stands at the start of a record, where the scanner's state is
 * nothing but its counts: even CSV has no quote open there.
 */
#include "jobs/input_mark.h"

#include <stdlib.h>
#include <unistd.h>

#include "jobs/input_supply.h"

#define SOURCE_NUMBERS 4

faro_status input_freeze(struct input *input)
{
    for (size_t i = 0; i < input->operand_count; i++) {
        struct operand *operand = &input->supply->operands[i];
        if (operand->kind != OPERAND_FILE || operand->fd != STDIN_FILENO)
            return fail(FARO_E_ARGUMENT,
                        "--resume reads only regular files, and %s is %s; save it to a file",
                        operand->name,
                        operand->kind == OPERAND_DATASET ? "a dataset" : "a pipe or a device");
        operand->opened = true;
    }
    return FARO_OK;
}

void input_pause_after(struct input *input, uint64_t stored_bytes)
{
    input->supply->pause_bytes = input->supply->bytes + MAX(stored_bytes, 1);
}

static uint64_t next_record_at(const struct source *source)
{
    if (source->dormant)
        return source->offset;
    if (source->split)
        return source->scanned - source->scan.partial_bytes;
    return (source_is_decoded(source) ? source->decoded_bytes : source->offset) -
           source_ahead(source).size;
}

void input_save_mark(const struct input *input, struct packer *packer)
{
    const struct supply *supply = input->supply;
    size_t count = 0;
    for (const struct source *source = supply->sources; source; source = source->next)
        count++;
    pack_number(packer, supply->records);
    pack_number(packer, supply->next_operand);
    pack_number(packer, count);
    for (const struct source *source = supply->sources; source; source = source->next) {
        pack_number(packer, source->index);
        pack_number(packer, source->scan.records ? next_record_at(source) : 0);
        pack_number(packer, source->scan.records);
        pack_number(packer, source->scan.lines);
    }
}

void input_save_findings(const struct input *input, struct packer *packer)
{
    pack_number(packer, input->supply->rejects.records);
    pack_number(packer, input->supply->rejects.bytes);
    findings_save(input->supply->findings, packer);
}

faro_status input_restore_findings(struct input *input, struct unpacker *unpacker)
{
    struct supply *supply = input->supply;
    if (!unpacker->rest.size) {
        supply->findings->records = supply->records;
        return FARO_OK;
    }
    supply->rejects.records = unpack_number(unpacker);
    supply->rejects.bytes = unpack_number(unpacker);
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
        supply_count_bytes(source->input, source);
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

faro_status supply_wake_source(const struct input *input, struct worker *worker,
                               struct source *source)
{
    uint64_t offset = source->offset;
    struct scan_state scan = source->scan;
    source->offset = 0;
    source->scan = (struct scan_state){0};
    TRY(supply_open_source(input, worker, source));
    if (!scan.records)
        return FARO_OK;
    if (source_is_decoded(source))
        TRY(decode_up_to(source, worker, offset));
    else
        seek(source, offset);
    source->scan = scan;
    return FARO_OK;
}

/* They are left dormant, since this run may have memory for fewer decoders than the last had. */
static faro_status unpack_sources(struct supply *supply, struct unpacker *unpacker)
{
    struct source **link = &supply->sources;
    for (size_t count = unpack_count(unpacker, SOURCE_NUMBERS), least = 0; count; count--) {
        struct source *source = *link = calloc(1, sizeof *source);
        if (!source)
            return fail_memory();
        source->dormant = true;
        source->index = unpack_number(unpacker);
        source->offset = unpack_number(unpacker);
        source->scan.records = unpack_number(unpacker);
        source->scan.lines = unpack_number(unpacker);
        unpacker->bad |= source->index < least || source->index >= supply->next_operand;
        TRY(unpack_check(unpacker));
        link = &source->next;
        least = source->index + 1;
    }
    return unpack_check(unpacker);
}

/* The stored bytes before the mark that need not be read again. */
static uint64_t bytes_passed(const struct supply *supply)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < supply->next_operand; i++)
        bytes += supply->operands[i].end - supply->operands[i].begin;
    for (const struct source *source = supply->sources; source; source = source->next) {
        const struct operand *operand = &supply->operands[source->index];
        bool seeks = source->scan.records && operand->codec == CODEC_NONE;
        bytes -= operand->end - (seeks ? MIN(source->offset, operand->end) : operand->begin);
    }
    return bytes;
}

faro_status input_restore_mark(struct input *input, struct unpacker *unpacker)
{
    struct supply *supply = input->supply;
    struct stats *stats = &input->engine->stats;
    TRY(input_rewind(input));
    stats->resumed_records = supply->records = unpack_number(unpacker);
    supply->next_operand = unpack_at_most(unpacker, input->operand_count);
    TRY(unpack_sources(supply, unpacker));
    stats->resumed_bytes = bytes_passed(supply);
    stats->done_bytes += stats->resumed_bytes;
    return FARO_OK;
}
