#include "source/parquet/row_claims.h"

#include <stdlib.h>

#include "source/parquet/table_reader.h"

/* What a file costs a claim beside its rows. It bounds the parts of a chunk. */
#define FILE_COST_BYTES (2 * KIB)
/* A longer first row is not kept as a sample. */
#define FIRST_ROW_BYTES_MAX MIB

struct row_claim {
    bool is_taken;
    uint64_t first_serial;
    /* The rest is its holder's. */
    struct position position; /* of the next row */
    uint64_t serial, rows_left;
    size_t room_bytes;     /* worth reserving for it */
    double expected_bytes; /* of all its rows, as footers have it */
    uint64_t decoded_bytes;
    struct table_reader reader;
};

/* Under the input's mutex. */
struct row_claims {
    double size_ratio; /* as in the table, but learnt from the last claims */
    unsigned count;
    struct row_claim at[];
};

static faro_status read_first_row(struct input *input, struct table_reader *reader)
{
    struct region *buffer = &input->state->first;
    struct row_output output = {.rows = 1};
    for (size_t index = 0; output.rows && !reader->decoder.is_over_limit;) {
        if (output.next_row_bytes > FIRST_ROW_BYTES_MAX)
            break;
        TRY(region_reserve(buffer, input->job->budget, output.next_row_bytes));
        output.at = buffer->data;
        output.end = buffer->data + buffer->size;
        TRY(table_reader_read(reader, NULL, (struct position){index, 0}, &output));
        input->first = (struct bytes){buffer->data, output.at - buffer->data};
        index += !output.next_row_bytes;
    }
    return FARO_OK;
}

faro_status row_claims_open(struct input *input)
{
    struct input_state *state = input->state;
    const struct parquet_table *table = state->table;
    /* When an input is divided by partitions, every worker may have a part of its own. */
    unsigned count = state->borrows ? 1 : table->readers;
    unsigned at_once = state->borrows ? input->job->workers : count;
    struct row_claims *claims = calloc(1, sizeof *claims + count * sizeof *claims->at);
    if (!(state->claims = claims))
        return fail_memory();
    claims->size_ratio = table->size_ratio;
    for (; claims->count < count; claims->count++)
        table_reader_init(&claims->at[claims->count].reader, input,
                          table->reader_bytes * table->readers / at_once,
                          input->job->reserve_bytes / 4 / at_once);
    if (state->borrows || !table->rows)
        return FARO_OK;
    state->record_bytes = MAX(input->size_bytes / table->rows, 1);
    faro_status status = table->pages_fit ? read_first_row(input, &claims->at->reader) : FARO_OK;
    table_reader_release(&claims->at->reader);
    return status;
}

void row_claims_close(struct row_claims *claims)
{
    for (unsigned i = 0; claims && i < claims->count; i++)
        table_reader_release(&claims->at[i].reader);
    free(claims);
}

uint64_t stored_bytes_of_rows(const struct operand *operand, uint64_t rows)
{
    uint64_t size = operand->end - operand->begin;
    return rows < operand->rows ? (uint64_t)((double)size * (double)rows / (double)operand->rows)
                                : size;
}

/* With the mutex. Of those that are free, the one whose reader has least to pass over. */
static struct row_claim *find_free(struct row_claims *claims)
{
    struct row_claim *best = NULL;
    for (struct row_claim *claim = claims->at; claim < claims->at + claims->count; claim++)
        if (!claim->is_taken &&
            (!best || position_before(best->reader.position, claim->reader.position)))
            best = claim;
    return best;
}

/* With the mutex. Adds rows to the claim, until they should fill `room` bytes. */
static faro_status claim_rows(const struct input *input, struct row_claim *claim, double room)
{
    struct input_state *state = input->state;
    while (state->next_operand < input->operand_count && room > 0) {
        struct operand file;
        TRY(operand_table_get(state->operands, state->next_operand, &file));
        double row_bytes = (double)MAX(file.expected_bytes, 1) / (double)MAX(file.rows, 1);
        double fitting = room / (row_bytes * state->claims->size_ratio) + 1;
        uint64_t rows = MIN(fitting, (double)(file.rows - state->next_row));
        uint64_t stored = stored_bytes_of_rows(&file, state->next_row + rows) -
                          (state->next_row ? stored_bytes_of_rows(&file, state->next_row) : 0);
        state->bytes += stored;
        input->job->stats.bytes_in += stored;
        input->job->stats.done_bytes += stored;
        claim->rows_left += rows;
        claim->expected_bytes += (double)rows * row_bytes;
        if (rows)
            room -= (double)rows * row_bytes * state->claims->size_ratio + FILE_COST_BYTES;
        if ((state->next_row += rows) == file.rows) {
            state->next_operand++;
            state->next_row = 0;
        }
    }
    state->records += claim->rows_left;
    return FARO_OK;
}

/* With the mutex. */
static faro_status take(const struct input *input, struct worker *worker, size_t chunk_bytes,
                        struct row_claim **taken)
{
    struct input_state *state = input->state;
    struct row_claim *claim;
    for (;;) {
        worker->position = (struct position){state->next_operand, state->next_row};
        if (state->next_operand == input->operand_count)
            return FARO_OK;
        if ((claim = find_free(state->claims)))
            break;
        TRY(worker_wait(worker, &state->changed, &state->mutex));
    }
    claim->position = worker->position;
    claim->first_serial = claim->serial = state->records;
    claim->rows_left = claim->decoded_bytes = 0;
    claim->expected_bytes = 0;
    /* A small input is still divided among all workers. Rows may be longer than expected. */
    uint64_t share = MAX(input->size_bytes / worker->count, SOURCE_PIECE_BYTES);
    TRY(claim_rows(input, claim, (double)MIN(chunk_bytes / 8 * 7, share)));
    double likely_bytes = claim->expected_bytes * state->claims->size_ratio;
    claim->room_bytes = MIN(2 * likely_bytes + SOURCE_PIECE_BYTES, (double)BATCH_BYTES_MAX);
    claim->is_taken = claim->rows_left > 0;
    *taken = claim->is_taken ? claim : NULL;
    return FARO_OK;
}

/* With the mutex. At the end, the readers' memory goes to the next phase. */
static void release_if_ended(const struct input *input)
{
    struct row_claims *claims = input->state->claims;
    for (unsigned i = 0; input->state->next_operand == input->operand_count && i < claims->count;
         i++)
        if (!claims->at[i].is_taken)
            table_reader_release(&claims->at[i].reader);
}

faro_status row_claim_take(const struct input *input, struct worker *worker, size_t chunk_bytes,
                           struct row_claim **claim)
{
    pthread_mutex_lock(&input->state->mutex);
    faro_status status = take(input, worker, chunk_bytes, claim);
    release_if_ended(input);
    pthread_mutex_unlock(&input->state->mutex);
    return status;
}

void row_claim_drop(struct row_claim **dropped)
{
    struct row_claim *claim = *dropped;
    if (!claim)
        return;
    const struct input *input = claim->reader.input;
    struct input_state *state = input->state;
    if (claim->rows_left)
        table_reader_release(&claim->reader);
    pthread_mutex_lock(&state->mutex);
    /* A claim that is too small costs less than one that is too large. */
    state->claims->size_ratio =
        MAX((double)claim->decoded_bytes / claim->expected_bytes, state->claims->size_ratio / 2);
    claim->is_taken = false;
    release_if_ended(input);
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    *dropped = NULL;
}

/* The reserve is taken in input order, so that its holder never waits for a worker that wants it.
 */
static faro_status await_earlier_claims(const struct row_claim *claim, struct worker *worker)
{
    struct input_state *state = claim->reader.input->state;
    faro_status status = FARO_OK;
    pthread_mutex_lock(&state->mutex);
    for (unsigned i = 0; i < state->claims->count; i++) {
        const struct row_claim *other = &state->claims->at[i];
        while (!status && other->is_taken && other->first_serial < claim->first_serial)
            status = worker_wait(worker, &state->changed, &state->mutex);
    }
    pthread_mutex_unlock(&state->mutex);
    return status;
}

static faro_status decode(struct row_claim *claim, struct worker *worker,
                          const struct chunk_room *room, size_t size, struct row_output *output)
{
    if (size > room->target_bytes + chunk_overhang_bytes(room->target_bytes))
        TRY(await_earlier_claims(claim, worker) ?: room->enlarge(room->context));
    TRY(region_reserve(room->buffer, worker->job->budget, size));
    *output = (struct row_output){room->buffer->data + room->used_bytes, room->buffer->data + size,
                                  .rows = claim->rows_left};
    return table_reader_read(&claim->reader, worker, claim->position, output);
}

faro_status row_claim_read(struct row_claim **held, struct worker *worker,
                           const struct chunk_room *room, struct chunk *part, bool *is_full)
{
    struct row_claim *claim = *held;
    struct row_output output;
    worker->position = claim->position;
    TRY(worker_check(worker));
    TRY(decode(claim, worker, room, MIN(room->target_bytes, claim->room_bytes), &output));
    *is_full = output.next_row_bytes > 0;
    if (*is_full && output.at == room->buffer->data)
        TRY(decode(claim, worker, room, output.next_row_bytes, &output));

    *part = (struct chunk){.data = room->buffer->data + room->used_bytes,
                           .position = claim->position,
                           .line = claim->position.record + 1,
                           .records = claim->rows_left - output.rows,
                           .serial = claim->serial};
    claim->decoded_bytes += part->size = output.at - part->data;
    claim->serial += part->records;
    claim->rows_left = output.rows;
    claim->room_bytes = *is_full ? SIZE_MAX : claim->room_bytes;
    if ((claim->position.record += part->records) == claim->reader.file->rows)
        claim->position = (struct position){claim->position.input + 1, 0};
    if (!claim->rows_left)
        row_claim_drop(held);
    return FARO_OK;
}
