#include "source/arrow_streams.h"

#include "format/arrow/column_import.h"
#include "format/arrow/rows_import.h"
#include "format/arrow/schema_import.h"
#include "source/row_claim.h"

/* The memory that we assume a producer holds for each array of a batch, however few its rows. */
#define ARRAY_COST_BYTES 256
/* At most this much of an ordered dictionary is kept, since every output batch repeats it. */
#define ORDER_BYTES_MAX MIB

struct shared_batch {
    struct ArrowArray array;
    size_t row_bytes; /* a guess */
    _Atomic unsigned holders;
};

/* Rows of one batch. */
struct row_range {
    struct shared_batch *batch;
    int64_t first, count;
    struct position position;
    struct row_range *next;
};

struct arrow_claim {
    struct row_claim base; /* its position and rows are those of the first range */
    struct row_range *ranges;
};

struct arrow_streams {
    struct ArrowArrayStream **list; /* one for each operand */
    struct arrow_fields fields;

    /* For the worker that is claiming. */
    struct position position; /* of the next row */
    struct shared_batch *batch;
    int64_t next_row; /* in `batch` */

    bool is_claiming; /* under the input's mutex */
};

static faro_status fail_as_producer(struct ArrowArrayStream *stream, int number)
{
    const char *message = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    if (!message || !*message)
        return fail_system(number, "its producer failed");
    return fail(number == ENOMEM ? FARO_E_MEMORY : FARO_E_IO, "%s", message);
}

static faro_status read_schema(struct ArrowArrayStream *stream, struct row_schema *schema)
{
    struct ArrowSchema given = {0};
    int number = stream->get_schema(stream, &given);
    if (number)
        return fail_as_producer(stream, number);
    faro_status status = arrow_schema_import(&given, schema);
    ARROW_RELEASE(&given);
    return status;
}

faro_status arrow_streams_add(struct input *input, const struct operand_origin *origin)
{
    struct input_state *state = input->state;
    if (!origin->stream || (input->operand_count && !state->streams))
        return fail(FARO_E_ARGUMENT,
                    "only one of %s and %s is an Arrow stream; give both as streams", input->name,
                    origin->name);
    if (!state->streams && !(state->streams = calloc(1, sizeof *state->streams)))
        return fail_memory();
    void *list = reallocarray(state->streams->list, input->operand_count + 1, sizeof(void *));
    if (!list)
        return fail_memory();
    state->streams->list = list;
    state->streams->list[input->operand_count] = origin->stream;
    TRY(operand_table_add(state->operands, &(struct operand){.name = origin->name,
                                                             .kind = OPERAND_PIPE,
                                                             .fd = -1,
                                                             .is_open = true,
                                                             .expected_bytes = UINT64_MAX}));
    input->is_arrow = true;
    input->job->lease.ends_unaided = false;
    if (!input->operand_count++) {
        TRY(input_set_name(input, origin->name));
        TRY_AT(read_schema(origin->stream, &state->schema), "%s", origin->name);
        return FARO_OK;
    }
    struct row_schema other = {0};
    faro_status status = read_schema(origin->stream, &other);
    if (status)
        message_prefix("%s", origin->name);
    else if ((status = arrow_schema_compare(&state->schema, &other)))
        message_set(0, "%s and %s differ: %s; cast them to one schema", input->name, origin->name,
                    message_get());
    row_schema_free(&other);
    return status;
}

static void drop_batch(struct shared_batch **batch)
{
    if (*batch && !--(*batch)->holders) {
        ARROW_RELEASE(&(*batch)->array);
        free(*batch);
    }
    *batch = NULL;
}

static faro_status blame_stream(const struct input *input, size_t index, faro_status status)
{
    struct operand *operand;
    TRY(operand_table_load(input->state->operands, index, &operand));
    message_prefix("%s", operand->name);
    free(operand);
    return status;
}

/* Leaves `batch` NULL if the one that it gets is empty, or if the stream ends. */
static faro_status fetch(struct arrow_streams *streams)
{
    struct ArrowArrayStream *stream = streams->list[streams->position.input];
    struct shared_batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return fail_memory();
    batch->holders = 1;
    int number = stream->get_next(stream, &batch->array);
    if (number || !batch->array.release) {
        free(batch);
        if (number)
            return fail_as_producer(stream, number);
        ARROW_RELEASE(stream);
        streams->position = (struct position){streams->position.input + 1, 0};
        return FARO_OK;
    }
    faro_status status = arrow_batch_check(&streams->fields, &batch->array);
    if (status || !batch->array.length)
        drop_batch(&batch);
    else
        batch->row_bytes = arrow_batch_row_bytes(&streams->fields, &batch->array);
    streams->batch = batch;
    streams->next_row = 0;
    return status;
}

/* Leaves `batch` NULL only at the end. `worker` may be NULL. */
static faro_status find_rows(const struct input *input, struct worker *worker)
{
    struct arrow_streams *streams = input->state->streams;
    while (!streams->batch && streams->position.input < input->operand_count) {
        if (worker)
            worker->position = streams->position;
        TRY(worker ? worker_check(worker) : job_check(input->job));
        faro_status status = fetch(streams);
        if (status)
            return blame_stream(input, streams->position.input, status);
    }
    return FARO_OK;
}

/* Rows hold values, not indexes, so the dictionary's order is stored in the schema. */
static faro_status remember_order(struct input *input, uint32_t leaf)
{
    struct arrow_streams *streams = input->state->streams;
    TRY(find_rows(input, NULL));
    if (!streams->batch)
        return FARO_OK;
    struct packer order = {.budget = input->job->budget};
    faro_status status = arrow_dictionary_list(&streams->fields, &streams->batch->array, leaf,
                                               ORDER_BYTES_MAX, &order);
    status = status ?: arrow_set_order(&input->state->schema, leaf, packed_bytes(&order));
    region_free(&order.space);
    return status ? blame_stream(input, streams->position.input, status) : FARO_OK;
}

/* Adds ranges to the claim, until they should fill `room` bytes. */
static faro_status claim_rows(struct arrow_claim *claim, struct worker *worker, size_t room)
{
    struct input_state *state = claim->base.input->state;
    struct arrow_streams *streams = state->streams;
    size_t expected_bytes = 0, cost_bytes = 0;
    claim->base.serial = state->records;
    for (struct row_range **link = &claim->ranges; MAX(expected_bytes, cost_bytes) < room;
         link = &(*link)->next) {
        TRY(find_rows(claim->base.input, worker));
        struct shared_batch *batch = streams->batch;
        if (!batch)
            break;
        int64_t count = MIN(batch->array.length - streams->next_row,
                            (int64_t)howmany(room - expected_bytes, batch->row_bytes));
        if (!(*link = malloc(sizeof **link)))
            return fail_memory();
        **link = (struct row_range){batch, streams->next_row, count, streams->position, NULL};
        batch->holders++;
        expected_bytes += count * batch->row_bytes;
        cost_bytes += (size_t)streams->fields.count * ARRAY_COST_BYTES;
        state->records += count;
        streams->position.record += count;
        if ((streams->next_row += count) == batch->array.length)
            drop_batch(&streams->batch);
    }
    row_claim_expect(&claim->base, (double)expected_bytes);
    return FARO_OK;
}

/* The caller holds the mutex. *claim stays NULL at the end of the input. */
static faro_status begin_claiming(const struct input *input, struct worker *worker,
                                  struct row_claim **claim)
{
    struct input_state *state = input->state;
    worker->position = (struct position){UINT64_MAX, UINT64_MAX};
    while (state->streams->is_claiming)
        TRY(worker_wait(worker, &state->changed, &state->mutex));
    if (state->next_operand == input->operand_count)
        return FARO_OK;
    struct arrow_claim *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory();
    row_claim_begin(*claim = &made->base, input);
    state->streams->is_claiming = true;
    return FARO_OK;
}

static void begin_range(struct arrow_claim *claim)
{
    if (!claim->ranges)
        return;
    claim->base.position = claim->ranges->position;
    claim->base.rows = claim->ranges->count;
}

static faro_status take(const struct input *input, struct worker *worker, size_t chunk_bytes,
                        struct row_claim **taken)
{
    struct input_state *state = input->state;
    pthread_mutex_lock(&state->mutex);
    faro_status status = begin_claiming(input, worker, taken);
    pthread_mutex_unlock(&state->mutex);
    struct arrow_claim *claim = (struct arrow_claim *)*taken;
    if (!claim)
        return status;
    /* Rows may be longer than expected. A failure leaves `is_claiming` set, so nobody reads on. */
    TRY(claim_rows(claim, worker, chunk_bytes / 8 * 7));

    pthread_mutex_lock(&state->mutex);
    state->next_operand = state->streams->position.input;
    state->streams->is_claiming = false;
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    begin_range(claim);
    if (!claim->ranges)
        row_claim_drop(taken);
    return FARO_OK;
}

static faro_status convert(struct row_claim *base, struct worker *worker, struct row_output *output)
{
    const struct row_range *range = ((struct arrow_claim *)base)->ranges;
    faro_status status =
        arrow_rows_import(&base->input->state->streams->fields, &range->batch->array, range->first,
                          worker->job->record_limit_bytes, output);
    return status ? blame_stream(base->input, base->position.input, status) : FARO_OK;
}

static void drop_first_range(struct arrow_claim *claim)
{
    struct row_range *range = claim->ranges;
    claim->ranges = range->next;
    drop_batch(&range->batch);
    free(range);
}

static void advance(struct row_claim *base, const struct chunk *part)
{
    struct arrow_claim *claim = (struct arrow_claim *)base;
    input_add_bytes(base->input, part->size);
    claim->ranges->first += (int64_t)part->records;
    if (base->rows)
        return;
    drop_first_range(claim);
    begin_range(claim);
}

static void release(struct row_claim *base)
{
    struct arrow_claim *claim = (struct arrow_claim *)base;
    while (claim->ranges)
        drop_first_range(claim);
    free(claim);
}

static const struct row_claim_type claim_type = {take, convert, advance, release};

faro_status arrow_streams_open(struct input *input)
{
    struct input_state *state = input->state;
    struct arrow_fields *fields = &state->streams->fields;
    state->claim_type = &claim_type;
    input->format = format_of_kind(FORMAT_TYPED);
    input->format.schema = &state->schema;
    input->page_codec = PAGE_SNAPPY;
    input->size_bytes = INPUT_SIZE_UNKNOWN;
    input->rewindable = false;
    state->record_bytes = 8 * (size_t)state->schema.leaf_count;
    TRY(arrow_fields_open(fields, &state->schema));
    for (uint32_t leaf = 0; leaf < state->schema.leaf_count; leaf++)
        if (arrow_field_is_ordered(&fields->at[fields->of_leaves[leaf]]))
            TRY(remember_order(input, leaf));
    /* The fields point into the nodes' descriptions, which remember_order() has replaced. */
    arrow_fields_close(fields);
    return arrow_fields_open(fields, &state->schema);
}

void arrow_streams_close(struct arrow_streams *streams)
{
    if (!streams)
        return;
    drop_batch(&streams->batch);
    arrow_fields_close(&streams->fields);
    free(streams->list);
    free(streams);
}
