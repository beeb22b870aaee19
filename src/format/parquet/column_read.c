#include "format/parquet/column_read.h"

#include "format/row_output.h"

/* The definition levels of some entries. */
struct definitions {
    size_t present;                    /* how many are values */
    uint32_t levels[DECODE_COUNT_MAX]; /* not set if all are */
};

static faro_status refuse_levels(void)
{
    return fail(FARO_E_CORRUPT, "a page's levels are damaged");
}

void column_decoder_start(struct column_decoder *column, const struct column_chunk *chunk,
                          uint64_t rows)
{
    page_cursor_start(&column->pages, chunk);
    column->rows_left = rows;
    column->skip_rows = column->skip_entries = 0;
    column->cell_count = column->repetition_count = 0;
}

void column_decoder_free(struct column_decoder *column)
{
    page_cursor_free(&column->pages);
    region_free(&column->elements);
}

void column_decoder_skip(struct column_decoder *column, uint64_t rows)
{
    uint32_t ready = MIN(rows, column->cell_count);
    column->first_cell += ready;
    column->cell_count -= ready;
    column->rows_left -= rows - ready;
    *(column->pages.values.leaf->max_repetition ? &column->skip_rows : &column->skip_entries) +=
        rows - ready;
}

static faro_status take_definitions(struct page_cursor *pages, size_t count,
                                    struct definitions *taken)
{
    uint32_t max = pages->values.leaf->max_definition, present = 0, beyond = 0;
    pages->left -= count;
    taken->present = count;
    if (!max || rle_skip_run_of(&pages->definitions, max, count))
        return FARO_OK;
    if (!rle_decode(&pages->definitions, count, taken->levels))
        return refuse_levels();
    for (size_t i = 0; i < count; i++) {
        present += taken->levels[i] == max;
        beyond |= taken->levels[i] > max;
    }
    taken->present = present;
    return beyond ? refuse_levels() : FARO_OK;
}

/* Moves to the next page, if all that is left of this one is to be skipped. */
static faro_status find_page(struct column_decoder *column)
{
    struct page_cursor *pages = &column->pages;
    if (pages->left > column->skip_entries)
        return FARO_OK;
    column->skip_entries -= pages->left;
    pages->left = 0;
    return page_cursor_next(pages, &column->skip_entries);
}

static faro_status skip_within_page(struct column_decoder *column)
{
    struct page_cursor *pages = &column->pages;
    for (size_t count; column->skip_entries; column->skip_entries -= count) {
        struct definitions definitions;
        count = MIN(column->skip_entries, pages->values.most_at_once);
        TRY(take_definitions(pages, count, &definitions));
        TRY(values_skip(&pages->values, definitions.present));
    }
    return FARO_OK;
}

/* Leaves that are not repeated: an entry is a row. */

static ALWAYS_INLINE void scatter(const uint8_t *values, size_t width, unsigned max,
                                  const uint32_t *levels, size_t count, uint8_t *restrict base,
                                  const uint32_t *at)
{
    if (!max) {
        for (size_t i = 0; i < count; i++)
            memcpy(base + at[i], values + i * width, width);
    } else if (!levels) {
        for (size_t i = 0; i < count; i++) {
            base[at[i]] = max;
            memcpy(base + at[i] + 1, values + i * width, width);
        }
    } else if (width <= sizeof(uint64_t)) {
        /* Without a branch, since nulls come at random. */
        for (size_t i = 0; i < count; i++) {
            uint64_t mask = -(uint64_t)(levels[i] == max),
                     value = htole64(load_le64(values) & mask);
            base[at[i]] = levels[i];
            memcpy(base + at[i] + 1, &value, width);
            values += width & mask;
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            base[at[i]] = levels[i];
            if (levels[i] == max)
                memcpy(base + at[i] + 1, (values += width) - width, width);
            else
                memset(base + at[i] + 1, 0, width);
        }
    }
}

faro_status column_decoder_put_fixed(struct column_decoder *column, size_t count, uint8_t *base,
                                     const uint32_t *at)
{
    const struct row_leaf *leaf = column->pages.values.leaf;
    struct definitions definitions;
    const uint8_t *values;
    TRY(take_definitions(&column->pages, count, &definitions));
    TRY(values_take_fixed(&column->pages.values, definitions.present, column->space, &values));
    column->rows_left -= count;
    const uint32_t *levels = definitions.present < count ? definitions.levels : NULL;
    if (leaf->width == 8)
        scatter(values, 8, leaf->max_definition, levels, count, base, at);
    else if (leaf->width == 4)
        scatter(values, 4, leaf->max_definition, levels, count, base, at);
    else if (leaf->width == 1)
        scatter(values, 1, leaf->max_definition, levels, count, base, at);
    else
        scatter(values, leaf->width, leaf->max_definition, levels, count, base, at);
    return FARO_OK;
}

static faro_status take_varying(struct column_decoder *column, size_t count)
{
    struct pending_cell *cells = column->cells;
    struct definitions definitions;
    uint32_t max = column->pages.values.leaf->max_definition;
    TRY(take_definitions(&column->pages, count, &definitions));
    TRY(values_take_varying(&column->pages.values, definitions.present, cells));
    /* Spreads the values out from the back, to make room for the nulls. */
    for (size_t end = count, present = definitions.present; end > present; end--) {
        struct pending_cell null = {column->pages.page.data, 0, definitions.levels[end - 1]};
        cells[end - 1] = null.level == max ? cells[--present] : null;
    }
    column->cell_count = count;
    column->rows_left -= count;
    return FARO_OK;
}

static faro_status prepare_flat(struct column_decoder *column, size_t *count)
{
    const struct page_cursor *pages = &column->pages;
    TRY(find_page(column) ?: skip_within_page(column));
    *count = MIN(*count, MIN(pages->left, pages->values.most_at_once));
    return pages->values.leaf->width ? FARO_OK : take_varying(column, *count);
}

/* Repeated leaves: a row is the entries up to the next of repetition level 0, in whatever page. */

/* Leaves `repetitions` empty only at the end of the chunk. */
static faro_status look_ahead(struct column_decoder *column)
{
    struct page_cursor *pages = &column->pages;
    if (column->repetition_count || (pages->left == column->skip_entries && !pages->later_count))
        return FARO_OK;
    TRY(find_page(column));
    uint32_t levels[LEVELS_AHEAD], beyond = 0;
    size_t count = MIN(pages->left - column->skip_entries, LEVELS_AHEAD);
    if (!rle_decode(&pages->repetitions, count, levels))
        return refuse_levels();
    for (size_t i = 0; i < count; i++) {
        column->repetitions[i] = levels[i];
        beyond |= levels[i] > pages->values.leaf->max_repetition;
    }
    column->first_repetition = 0;
    column->repetition_count = count;
    return beyond ? refuse_levels() : FARO_OK;
}

/* Takes up to `most` of the levels ahead, which start *rows rows at most. Lowers *rows by those. */
static struct bytes take_repetitions(struct column_decoder *column, size_t most, uint64_t *rows)
{
    const uint8_t *levels = column->repetitions + column->first_repetition;
    size_t count = 0;
    uint64_t left = *rows;
    for (most = MIN(most, column->repetition_count); count < most && (left || levels[count]);
         count++)
        left -= !levels[count];
    *rows = left;
    column->first_repetition += count;
    column->repetition_count -= count;
    return (struct bytes){levels, count};
}

static faro_status refuse_row_count(void)
{
    return fail(FARO_E_CORRUPT, "its pages are damaged: they hold more or fewer rows than the "
                                "footer says");
}

static faro_status skip_repeated(struct column_decoder *column)
{
    for (size_t count = column->skip_rows; count; column->skip_entries += count) {
        TRY(look_ahead(column));
        count = take_repetitions(column, LEVELS_AHEAD, &column->skip_rows).size;
    }
    return column->skip_rows ? refuse_row_count() : skip_within_page(column);
}

/* An entry can only add to a list that both it and the entry before are within. */
static bool levels_are_consistent(struct column_decoder *column, struct bytes repetitions,
                                  const uint32_t *definitions)
{
    uint32_t max = column->pages.values.leaf->max_definition, last = column->last_definition;
    for (size_t i = 0; i < (definitions ? repetitions.size : 1); i++) {
        uint32_t definition = definitions ? definitions[i] : max;
        if (MIN(last, definition) < column->least_definitions[repetitions.data[i]])
            return false;
        last = definition;
    }
    column->last_definition = last;
    return true;
}

/*
 * Adds entries at `*size` in `elements`. Until take_repeated() ends, a cell's `size` is its offset.
 */
static faro_status add_elements(struct column_decoder *column, struct bytes repetitions,
                                size_t *size)
{
    struct value_decoder *decoder = &column->pages.values;
    size_t width = decoder->leaf->width, max = decoder->leaf->max_definition;
    struct definitions definitions;
    struct pending_cell varying[LEVELS_AHEAD], *next = varying;
    const uint8_t *fixed = NULL;
    TRY(take_definitions(&column->pages, repetitions.size, &definitions));
    TRY(width ? values_take_fixed(decoder, definitions.present, column->space, &fixed)
              : values_take_varying(decoder, definitions.present, varying));
    uint64_t room = *size + 2 * repetitions.size + definitions.present * width;
    for (size_t i = 0; !width && i < definitions.present; i++)
        room += VARINT_BYTES_MAX + varying[i].size;
    if (room > 2 * (uint64_t)GIB)
        return refuse_long_row(column->cell_limit_bytes);
    TRY(region_grow(&column->elements, decoder->budget, room));

    uint8_t *start = column->elements.data, *out = start + *size;
    bool has_nulls = definitions.present < repetitions.size;
    if (!levels_are_consistent(column, repetitions, has_nulls ? definitions.levels : NULL))
        return refuse_levels();
    for (size_t i = 0; i < repetitions.size; i++) {
        size_t definition = has_nulls ? definitions.levels[i] : max;
        if (!repetitions.data[i])
            column->cells[column->cell_count++].size = out - start;
        *out++ = repetitions.data[i];
        *out++ = definition;
        if (definition != max)
            continue;
        if (!width) {
            out = mempcpy(varint_put(out, next->size), next->data, next->size);
            next++;
            continue;
        }
        memcpy(out, fixed, sizeof(uint64_t));
        if (width > sizeof(uint64_t))
            memcpy(out, fixed, width);
        out += width;
        fixed += width;
    }
    *size = out - start;
    if (*size - column->cells[column->cell_count - 1].size > column->cell_limit_bytes)
        return refuse_long_row(column->cell_limit_bytes);
    return FARO_OK;
}

static faro_status take_repeated(struct column_decoder *column, uint64_t rows)
{
    const struct value_decoder *values = &column->pages.values;
    size_t size = 0;
    if (column->elements.size > MIB)
        region_free(&column->elements);
    TRY(skip_repeated(column) ?: look_ahead(column));
    if (!column->repetition_count || column->repetitions[column->first_repetition])
        return column->repetition_count ? refuse_levels() : refuse_row_count();
    for (;;) {
        size_t most = CLAMP(DECODE_COPY_BYTES / (values->usual_bytes + 1), 1, values->most_at_once);
        struct bytes repetitions = take_repetitions(column, most, &rows);
        if (!repetitions.size)
            break;
        TRY(add_elements(column, repetitions, &size) ?: look_ahead(column));
        rows = size < DECODE_COPY_BYTES ? rows : 0;
    }
    for (size_t i = column->cell_count; i--;) {
        size_t start = column->cells[i].size;
        column->cells[i] = (struct pending_cell){column->elements.data + start, size - start, 0};
        size = start;
    }
    column->rows_left -= column->cell_count;
    return !column->rows_left == !column->repetition_count ? FARO_OK : refuse_row_count();
}

faro_status column_decoder_prepare(struct column_decoder *column, size_t *count)
{
    if (!column->cell_count) {
        column->first_cell = 0;
        if (!column->pages.values.leaf->max_repetition)
            return prepare_flat(column, count);
        TRY(take_repeated(column, *count));
    }
    *count = MIN(*count, column->cell_count);
    return FARO_OK;
}
