/*
 * A real spill block is damaged on its disk. It comes back as it was written, or is refused.
 *
 *     | codec and keys | count | count * (offset, offset, mask) | records, one a line |
 */
#include "spill/spill.h"

#include "fuzz/fuzz.h"
#include "spill/spill_block.h"

#define FLIP_BYTES 3
#define HAS_KEYS 4

static void transfer(struct worker *worker, const struct spill_block *block, bool write,
                     uint8_t *data)
{
    struct io_op op = scratch_op(block->slab->extent, write, data, block->size, block->offset);
    io_start(worker->queue, &op);
    require(io_finish(worker->queue, &op) == 0 && op.done == block->size);
}

static void damage(struct worker *worker, const struct spill_block *block, struct bytes flips)
{
    static uint8_t data[SLAB_BYTES_MAX];
    transfer(worker, block, false, data);
    for (; flips.size >= FLIP_BYTES; fuzz_take(&flips, FLIP_BYTES))
        data[load_le16(flips.data) % block->size] ^= flips.data[2];
    transfer(worker, block, true, data);
}

static void check_first_block(struct worker *worker, const struct records *written,
                              struct bytes flips)
{
    struct spill spill = {.to_disk = true};
    struct selection all = {.parts = written, .count = written->count};
    require_ok(spill_append(worker, &spill, &all));
    require_ok(spill_flush(worker));
    damage(worker, spill.blocks.entries, flips);

    struct region buffer = {0};
    struct records loaded;
    faro_status status = spill_read(worker, &spill, &buffer, &loaded);
    require(status == FARO_OK || (status == FARO_E_CORRUPT && flips.size));
    if (status == FARO_OK) {
        require(loaded.count == written->count || (!spill_has_ended(&spill) && loaded.count));
        for (uint32_t i = 0; i < loaded.count; i++) {
            require(bytes_equal(records_value(&loaded, i), records_value(written, i)));
            require(bytes_equal(records_key(&loaded, i), records_key(written, i)));
        }
    }
    region_free(&buffer);
    spill_free(worker->job, &spill);
}

void fuzz_spill(struct bytes input)
{
    static const faro_codec codecs[] = {FARO_CODEC_NONE, FARO_CODEC_LZ4, FARO_CODEC_ZSTD};
    static struct record_buffer buffer = {.budget = &fuzz_budget};
    unsigned options = fuzz_take_byte(&input);
    size_t flip_count = fuzz_take_byte(&input) % 16;
    struct bytes flips = fuzz_take(&input, flip_count * FLIP_BYTES);
    record_buffer_clear(&buffer);
    do {
        struct bytes line = fuzz_take_line(&input);
        struct bytes key = {line.data, options & HAS_KEYS ? line.size / 2 : 0};
        require_ok(record_buffer_append(&buffer, key, line));
    } while (input.size);

    struct job *job = fuzz_job_open(codecs[options % COUNT_OF(codecs)]);
    struct worker worker;
    require_ok(worker_open(job, &worker));
    struct records written = record_buffer_records(&buffer);
    check_first_block(&worker, &written, flips);
    worker_close(&worker);
    require(job->budget->used_bytes == 0);
    fuzz_job_close(job);
}
