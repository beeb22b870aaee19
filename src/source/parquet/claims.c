#include "source/parquet/claims.h"

#include <stdlib.h>

#include "source/parquet/table_reader.h"
#include "source/row_claim.h"

/* What a file costs a claim beside its rows. It bounds the parts of a chunk. */
#define FILE_COST_BYTES (2 * KIB)
/* A longer first row is not kept as a sample. */
#define FIRST_ROW_BYTES_MAX MIB

struct parquet_claim {
    struct row_claim base;
    bool is_taken;         /* under the input's mutex */
    double expected_bytes; /* of all its rows, as footers have it */
    uint64_t decoded_bytes;
    struct table_reader reader;
};

/* Under the input's mutex. */
struct parquet_claims {
    double size_ratio; /* starts as the table's, and then follows the last claims */
    unsigned count;
    struct parquet_claim at[];
};

uint64_t stored_bytes_of_rows(const struct operand *operand, uint64_t rows)
{
    uint64_t size = operand->end - operand->begin;
    return rows < operand->rows ? (uint64_t)((double)size * (double)rows / (double)operand->rows)
                                : size;
}

/* The free claim whose reader has the fewest rows to skip. The caller holds the mutex. */
static struct parquet_claim *find_free(struct parquet_claims *claims)
{
    struct parquet_claim *best = NULL;
    for (struct parquet_claim *claim = claims->at; claim < claims->at + claims->count; claim++)
        if (!claim->is_taken &&
            (!best || position_before(best->reader.position, claim->reader.position)))
            best = claim;
    return best;
}

/* Adds rows to the claim, until they should fill `room` bytes. The caller holds the mutex. */
static faro_status claim_rows(const struct input *input, struct parquet_claim *claim, double room)
{
    struct input_state *state = input->state;
    while (state->next_operand < input->operand_count && room > 0) {
        struct operand file;
        TRY(operand_table_get(state->operands, state->next_operand, &file));
        double row_bytes = (double)MAX(file.expected_bytes, 1) / (double)MAX(file.rows, 1);
        double fitting = room / (row_bytes * state->parquet_claims->size_ratio) + 1;
        uint64_t rows = MIN(fitting, (double)(file.rows - state->next_row));
        uint64_t stored = stored_bytes_of_rows(&file, state->next_row + rows) -
                          (state->next_row ? stored_bytes_of_rows(&file, state->next_row) : 0);
        input_add_bytes(input, stored);
        claim->base.rows += rows;
        claim->expected_bytes += (double)rows * row_bytes;
        if (rows)
            room -= (double)rows * row_bytes * state->parquet_claims->size_ratio + FILE_COST_BYTES;
        if ((state->next_row += rows) == file.rows) {
            state->next_operand++;
            state->next_row = 0;
        }
    }
    state->records += claim->base.rows;
    return FARO_OK;
}

/* The caller holds the mutex. */
static faro_status take_locked(const struct input *input, struct worker *worker, size_t chunk_bytes,
                               struct row_claim **taken)
{
    struct input_state *state = input->state;
    struct parquet_claim *claim;
    for (;;) {
        worker->position = (struct position){state->next_operand, state->next_row};
        if (state->next_operand == input->operand_count)
            return FARO_OK;
        if ((claim = find_free(state->parquet_claims)))
            break;
        TRY(worker_wait(worker, &state->changed, &state->mutex));
    }
    claim->base = (struct row_claim){.position = worker->position, .serial = state->records};
    claim->decoded_bytes = 0;
    claim->expected_bytes = 0;
    /* A small input is still divided among all workers. Rows may be longer than expected. */
    uint64_t share = MAX(input->size_bytes / worker->count, SOURCE_PIECE_BYTES);
    TRY(claim_rows(input, claim, (double)MIN(chunk_bytes / 8 * 7, share)));
    if (!claim->base.rows)
        return FARO_OK;
    row_claim_expect(&claim->base, claim->expected_bytes * state->parquet_claims->size_ratio);
    row_claim_begin(*taken = &claim->base, input);
    claim->is_taken = true;
    return FARO_OK;
}

/* At the end, the readers' memory goes to the next phase. The caller holds the mutex. */
static void release_if_ended(const struct input *input)
{
    struct parquet_claims *claims = input->state->parquet_claims;
    for (unsigned i = 0; input->state->next_operand == input->operand_count && i < claims->count;
         i++)
        if (!claims->at[i].is_taken)
            table_reader_release(&claims->at[i].reader);
}

static faro_status take(const struct input *input, struct worker *worker, size_t chunk_bytes,
                        struct row_claim **claim)
{
    pthread_mutex_lock(&input->state->mutex);
    faro_status status = take_locked(input, worker, chunk_bytes, claim);
    release_if_ended(input);
    pthread_mutex_unlock(&input->state->mutex);
    return status;
}

static faro_status convert(struct row_claim *base, struct worker *worker, struct row_output *output)
{
    return table_reader_read(&((struct parquet_claim *)base)->reader, worker, base->position,
                             output);
}

static void advance(struct row_claim *base, const struct chunk *part)
{
    struct parquet_claim *claim = (struct parquet_claim *)base;
    claim->decoded_bytes += part->size;
    if (base->position.record == claim->reader.file->rows)
        base->position = (struct position){base->position.input + 1, 0};
}

static void release(struct row_claim *base)
{
    struct parquet_claim *claim = (struct parquet_claim *)base;
    struct input_state *state = base->input->state;
    struct parquet_claims *claims = state->parquet_claims;
    if (base->rows)
        table_reader_release(&claim->reader);
    pthread_mutex_lock(&state->mutex);
    /* The ratio falls slowly, since a claim that is too small costs less than one that is too
     * large. */
    claims->size_ratio =
        MAX((double)claim->decoded_bytes / claim->expected_bytes, claims->size_ratio / 2);
    claim->is_taken = false;
    release_if_ended(base->input);
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
}

static const struct row_claim_type claim_type = {take, convert, advance, release};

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

faro_status parquet_claims_open(struct input *input)
{
    struct input_state *state = input->state;
    const struct parquet_table *table = state->table;
    /* When an input is divided by partitions, every worker may have a part of its own. */
    unsigned count = state->borrows ? 1 : table->readers;
    unsigned at_once = state->borrows ? input->job->workers : count;
    struct parquet_claims *claims = calloc(1, sizeof *claims + count * sizeof *claims->at);
    if (!(state->parquet_claims = claims))
        return fail_memory();
    state->claim_type = &claim_type;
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

void parquet_claims_close(struct parquet_claims *claims)
{
    for (unsigned i = 0; claims && i < claims->count; i++)
        table_reader_release(&claims->at[i].reader);
    free(claims);
}
