/*
 * Between rounds each open source stands at the start of a record, where the scanner's state is
 * nothing but its counts: even CSV has no quote open there.
 */
#include "jobs/input_mark.h"

#include <stdlib.h>

#include "jobs/input_supply.h"

#define SOURCE_NUMBERS 4

struct source_mark {
    struct source *source;
    uint64_t offset; /* of the next record, after decoding */
    uint64_t records, lines;
};

struct reopening {
    struct input *input;
    struct source_mark *marks;
    size_t count;
};

faro_status input_freeze(struct input *input)
{
    for (size_t i = 0; i < input->operand_count; i++) {
        struct operand *operand = &input->supply->operands[i];
        if (operand->kind != OPERAND_FILE)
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
    if (source->split)
        return source->scanned - source->scan.partial_bytes;
    return (source->decoder ? source->decoded_bytes : source->offset) - source_ahead(source).size;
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
    source->input->engine->stats.resumed_bytes += offset - source->operand->begin;
}

static faro_status reopen_share(struct worker *worker, void *context)
{
    const struct reopening *reopening = context;
    for (size_t i = worker->index; i < reopening->count; i += worker->count) {
        const struct source_mark *mark = &reopening->marks[i];
        struct source *source = mark->source;
        TRY(supply_open_source(reopening->input, worker, source));
        if (!mark->records)
            continue;
        if (source->decoder)
            TRY(decode_up_to(source, worker, mark->offset));
        else
            seek(source, mark->offset);
        source->scan = (struct scan_state){.records = mark->records, .lines = mark->lines};
    }
    return FARO_OK;
}

/* Lists the sources that were open, and counts the operands that were finished. */
static faro_status unpack_sources(struct reopening *reopening, struct unpacker *unpacker)
{
    struct supply *supply = reopening->input->supply;
    struct source **link = &supply->sources;
    uint64_t finished_bytes = 0;
    for (size_t i = 0; i < supply->next_operand; i++)
        finished_bytes += supply->operands[i].end - supply->operands[i].begin;
    for (size_t i = 0, least = 0; i < reopening->count; i++) {
        struct source_mark *mark = &reopening->marks[i];
        size_t index = unpack_number(unpacker);
        mark->offset = unpack_number(unpacker);
        mark->records = unpack_number(unpacker);
        mark->lines = unpack_number(unpacker);
        unpacker->bad |= index < least || index >= supply->next_operand;
        TRY(unpack_check(unpacker));
        mark->source = *link = calloc(1, sizeof **link);
        if (!mark->source)
            return fail_memory();
        mark->source->index = index;
        link = &mark->source->next;
        least = index + 1;
        finished_bytes -= supply->operands[index].end - supply->operands[index].begin;
    }
    reopening->input->engine->stats.resumed_bytes += finished_bytes;
    return FARO_OK;
}

faro_status input_restore_mark(struct input *input, struct unpacker *unpacker)
{
    struct supply *supply = input->supply;
    struct faro_engine *engine = input->engine;
    TRY(input_rewind(input));
    engine->stats.resumed_records = supply->records = unpack_number(unpacker);
    supply->next_operand = unpack_at_most(unpacker, input->operand_count);
    struct reopening reopening = {input, .count = unpack_count(unpacker, SOURCE_NUMBERS)};
    TRY(unpack_check(unpacker));
    reopening.marks = calloc(reopening.count + 1, sizeof *reopening.marks);
    if (!reopening.marks)
        return fail_memory();
    faro_status status = unpack_sources(&reopening, unpacker);
    if (!status && reopening.count)
        status =
            workers_run(engine, MIN(reopening.count, engine->workers), reopen_share, &reopening);
    free(reopening.marks);
    engine->stats.done_bytes += engine->stats.resumed_bytes;
    return status;
}
