#include "source/row_claim.h"

void row_claim_begin(struct row_claim *claim, const struct input *input)
{
    struct row_claim **link = &input->state->claims;
    while (*link)
        link = &(*link)->next;
    *link = claim;
    claim->input = input;
    claim->next = NULL;
}

void row_claim_expect(struct row_claim *claim, double expected_bytes)
{
    claim->room_bytes = MIN(2 * expected_bytes + SOURCE_PIECE_BYTES, (double)BATCH_BYTES_MAX);
}

void row_claim_drop(struct row_claim **dropped)
{
    struct row_claim *claim = *dropped;
    if (!claim)
        return;
    struct input_state *state = claim->input->state;
    pthread_mutex_lock(&state->mutex);
    struct row_claim **link = &state->claims;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    state->claim_type->release(claim);
    *dropped = NULL;
}

/* The reserve is taken in input order, so its holder never waits for a worker that wants it. */
static faro_status await_earlier_claims(const struct row_claim *claim, struct worker *worker)
{
    struct input_state *state = claim->input->state;
    faro_status status = FARO_OK;
    pthread_mutex_lock(&state->mutex);
    while (!status && state->claims != claim)
        status = worker_wait(worker, &state->changed, &state->mutex);
    pthread_mutex_unlock(&state->mutex);
    return status;
}

/* Fills the buffer from room->used_bytes up to `size`. */
static faro_status convert(struct row_claim *claim, struct worker *worker,
                           const struct chunk_room *room, size_t size, struct row_output *output)
{
    if (size > room->target_bytes + chunk_overhang_bytes(room->target_bytes))
        TRY(await_earlier_claims(claim, worker) ?: room->enlarge(room->context));
    TRY(region_reserve(room->buffer, worker->job->budget, size));
    *output = (struct row_output){room->buffer->data + room->used_bytes, room->buffer->data + size,
                                  .rows = claim->rows};
    return claim->input->state->claim_type->convert(claim, worker, output);
}

faro_status row_claim_read(struct row_claim **held, struct worker *worker,
                           const struct chunk_room *room, struct chunk *part, bool *is_full)
{
    struct row_claim *claim = *held;
    struct row_output output;
    worker->position = claim->position;
    TRY(worker_check(worker));
    TRY(convert(claim, worker, room, MIN(room->target_bytes, claim->room_bytes), &output));
    *is_full = output.next_row_bytes > 0;
    if (*is_full && output.at == room->buffer->data)
        TRY(convert(claim, worker, room, output.next_row_bytes, &output));

    *part = (struct chunk){.data = room->buffer->data + room->used_bytes,
                           .position = claim->position,
                           .line = claim->position.record + 1,
                           .records = claim->rows - output.rows,
                           .serial = claim->serial};
    part->size = output.at - part->data;
    claim->position.record += part->records;
    claim->serial += part->records;
    claim->rows = output.rows;
    claim->room_bytes = *is_full ? SIZE_MAX : claim->room_bytes;
    claim->input->state->claim_type->advance(claim, part);
    if (!claim->rows)
        row_claim_drop(held);
    return FARO_OK;
}
