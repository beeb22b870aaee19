#include "format/parquet/row_blocks.h"

#include "format/row.h"

/* A block of short rows stays in the first-level cache. */
#define BLOCK_ROWS_MAX 200
/* A block of long ones still has a few cache lines of each column. */
#define BLOCK_BYTES_PER_LEAF 512
/* Rows whose cells are this long on average are read where they are. */
#define LONG_CELL_BYTES 128
/* As other writers have it: the page index then lets readers skip about as much. */
#define PAGE_ROWS_MAX 20000
/* A group is larger than the cache, and each row's size leads to the next, so we fetch ahead. */
#define PREFETCH_BYTES (2 * KIB)
#define LINE_BYTES 64
#define SAMPLE_VALUE_BYTES_MAX 256

struct row_block {
    struct row_cursor cursor; /* `at` is the next column's cells, unless this is a single row */
    uint32_t row_count;
};

static size_t block_bytes(const struct write_plan *plan)
{
    return MIN(MAX(plan->schema->leaf_count * BLOCK_BYTES_PER_LEAF, 32 * KIB), plan->page_bytes);
}

size_t row_blocks_headroom(const struct write_plan *plan)
{
    return block_bytes(plan) + SLACK_BYTES;
}

static struct row_block *block_at(const struct row_blocks *blocks, size_t index)
{
    return (struct row_block *)blocks->list.data + index;
}

static size_t size_of_row(const uint8_t *row)
{
    return ROW_SIZE_BYTES + load_be32(row);
}

static ALWAYS_INLINE void prefetch(const uint8_t *data, size_t size)
{
    for (size_t at = 0; at < size; at += LINE_BYTES)
        __builtin_prefetch(data + at);
}

/* copy_loosely() that moves less for a column of short values, on a branch that seldom changes. */
static ALWAYS_INLINE void copy_cell(uint8_t *to, const uint8_t *from, size_t size, size_t *longest)
{
    *longest = MAX(*longest, size);
    if (*longest <= 16)
        memcpy(to, from, 16);
    else if (*longest <= 32)
        memcpy(to, from, 32);
    else
        copy_loosely(to, from, size);
}

/* `width` is the leaf's, perhaps as a constant. */
static ALWAYS_INLINE uint8_t *move_fixed(const struct row_leaf *leaf, size_t width,
                                         const uint8_t *const *rows, size_t count, uint8_t *out)
{
    size_t offset = leaf->offset;
    if (!leaf->max_definition) {
        for (size_t i = 0; i < count; i++)
            memcpy(out + i * width, rows[i] + offset, width);
        return out + count * width;
    }
    for (size_t i = 0; i < count; i++) {
        const uint8_t *cell = rows[i] + offset;
        out[i] = *cell;
        memcpy(out + count + i * width, cell + 1, width);
    }
    return out + count * (1 + width);
}

/* Moves each of `rows` past its cell. */
static uint8_t *move_variable(struct row_leaf leaf, const uint8_t **rows, size_t count,
                              uint8_t *out)
{
    size_t bias = leaf.max_repetition ? 0 : leaf.max_definition, longest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *cell = rows[i] + leaf.offset, *end = cell;
        uint64_t head = varint_take(&end);
        rows[i] = end += head - MIN(head, bias);
        copy_cell(out, cell, end - cell, &longest);
        out += end - cell;
    }
    return out;
}

/* `rows` point to their first cells. */
static void rearrange(const struct write_plan *plan, const uint8_t **rows, size_t count,
                      uint8_t *out)
{
    for (uint32_t index = 0, column = 0; column < plan->column_count; index++) {
        const struct row_leaf *leaf = &plan->schema->leaves[index];
        uint8_t *end = !leaf->cell_bytes  ? move_variable(*leaf, rows, count, out)
                       : leaf->width == 4 ? move_fixed(leaf, 4, rows, count, out)
                       : leaf->width == 8 ? move_fixed(leaf, 8, rows, count, out)
                                          : move_fixed(leaf, leaf->width, rows, count, out);
        if (plan->columns[column].leaf == index) {
            column++;
            out = end;
        }
    }
}

/* Makes a block of the first of `rows`, and cuts those off. */
static struct row_block take_block(const struct write_plan *plan, struct bytes *rows)
{
    const uint8_t *cells[BLOCK_ROWS_MAX], *begin = rows->data;
    uint8_t *out = (uint8_t *)begin - row_blocks_headroom(plan);
    size_t count = 0, most = MIN(block_bytes(plan), rows->size), size = 0;
    do {
        prefetch(begin + size + PREFETCH_BYTES, 3 * LINE_BYTES);
        cells[count++] = begin + size + ROW_SIZE_BYTES;
        size += size_of_row(begin + size);
    } while (count < BLOCK_ROWS_MAX && size < most && size + size_of_row(begin + size) <= most);
    if (count > 1)
        rearrange(plan, cells, count, out);
    else
        memmove(out, *cells, size - ROW_SIZE_BYTES);
    take_front(rows, size);
    return (struct row_block){{plan->schema, out, 0}, count};
}

static struct row_block take_row(const struct write_plan *plan, struct bytes *rows)
{
    struct bytes row = take_front(rows, size_of_row(rows->data));
    return (struct row_block){row_cursor_of(plan->schema, row), 1};
}

faro_status row_blocks_open(struct row_blocks *blocks, uint8_t *rows, size_t size, size_t count)
{
    const struct write_plan *plan = blocks->plan;
    bool are_long = size / count >= plan->schema->leaf_count * LONG_CELL_BYTES;
    blocks->count = blocks->next = 0;
    for (struct bytes rest = {rows, size}; rest.size; blocks->count++) {
        TRY(region_grow(&blocks->list, blocks->budget,
                        (blocks->count + 1) * sizeof(struct row_block)));
        *block_at(blocks, blocks->count) = (are_long ? take_row : take_block)(plan, &rest);
    }
    return FARO_OK;
}

/* Room for more levels, and more bytes of values. */
static faro_status make_room(struct row_blocks *blocks, const struct row_leaf *leaf,
                             struct column_page *page, size_t levels, size_t size)
{
    levels += page->level_count;
    if (leaf->max_repetition)
        TRY(region_grow(&blocks->repetitions, blocks->budget, levels));
    TRY(region_grow(&blocks->definitions, blocks->budget, levels));
    TRY(region_grow(&blocks->values, blocks->budget,
                    PAGE_HEADROOM_BYTES + page->values.size + size));
    page->repetitions = blocks->repetitions.data;
    page->definitions = blocks->definitions.data;
    page->values.data = blocks->values.data + PAGE_HEADROOM_BYTES;
    return FARO_OK;
}

static ALWAYS_INLINE size_t copy_present(const uint8_t *definitions, uint8_t max, size_t count,
                                         size_t width, uint8_t *out)
{
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(out + present * width, definitions + count + i * width, width);
        present += definitions[i] == max;
    }
    return present;
}

/* Each of these three adds `count` cells to the page, and moves *at past them. */
static faro_status add_fixed(struct row_blocks *blocks, const struct row_leaf *leaf,
                             const uint8_t **at, size_t count, struct column_page *page)
{
    size_t width = leaf->width, present = count;
    uint8_t max = leaf->max_definition;
    TRY(make_room(blocks, leaf, page, count, count * width));
    const uint8_t *cells = *at;
    uint8_t *out = page->values.data + page->values.size;
    if (max)
        memcpy(page->definitions + page->level_count, cells, count);
    if (!max || (*cells == max && memcmp(cells, cells + 1, count - 1) == 0))
        memcpy(out, cells + (max ? count : 0), count * width);
    else
        present = width == 4   ? copy_present(cells, max, count, 4, out)
                  : width == 8 ? copy_present(cells, max, count, 8, out)
                               : copy_present(cells, max, count, width, out);
    *at += count * leaf->cell_bytes;
    page->level_count += count;
    page->values.count += present;
    page->values.size += present * width;
    return FARO_OK;
}

static faro_status add_variable(struct row_blocks *blocks, const struct row_leaf *leaf,
                                const uint8_t **at, size_t count, struct column_page *page)
{
    const uint8_t *cell = *at;
    size_t most = count > 1 ? block_bytes(blocks->plan) : (size_t)(cell_end(leaf, cell) - cell);
    TRY(make_room(blocks, leaf, page, count, most + count * PLAIN_SIZE_BYTES));
    uint8_t *definitions = page->definitions + page->level_count;
    uint8_t *out = page->values.data + page->values.size;
    size_t max = leaf->max_definition, present = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t head = varint_take(&cell);
        definitions[i] = MIN(head, max);
        if (head < max)
            continue;
        store_le32(out, head - max);
        copy_cell(out + PLAIN_SIZE_BYTES, cell, head - max, &longest);
        out += PLAIN_SIZE_BYTES + head - max;
        cell += head - max;
        present++;
    }
    *at = cell;
    page->level_count += count;
    page->values.count += present;
    page->values.size = out - page->values.data;
    return FARO_OK;
}

static void add_elements(struct row_leaf leaf, struct bytes elements, struct column_page *page)
{
    struct column_page grown = *page;
    for (; elements.size; grown.level_count++) {
        struct leaf_value value = element_take(&leaf, &elements);
        grown.repetitions[grown.level_count] = value.repetition;
        grown.definitions[grown.level_count] = value.definition;
        if (!leaf_value_is_null(&leaf, &value))
            plain_add(&grown.values, value.bytes);
    }
    *page = grown;
}

static faro_status add_repeated(struct row_blocks *blocks, const struct row_leaf *leaf,
                                const uint8_t **at, size_t count, struct column_page *page)
{
    const uint8_t *end = *at;
    for (size_t i = 0; i < count; i++)
        cell_take_elements(&end);
    /* An element takes two bytes or more. An empty string takes three, and will take four. */
    size_t size = end - *at;
    TRY(make_room(blocks, leaf, page, size / 2, leaf->width ? size : size + size / 3));
    while (*at < end)
        add_elements(*leaf, cell_take_elements(at), page);
    return FARO_OK;
}

/* Those of the leaf that is being read. */
static const uint8_t *cells_of(struct row_block *block, uint32_t leaf)
{
    return block->row_count > 1 ? block->cursor.at : row_seek(&block->cursor, leaf);
}

static faro_status add_block(struct row_blocks *blocks, uint32_t index, struct column_page *page)
{
    const struct row_leaf *leaf = &blocks->plan->schema->leaves[index];
    struct row_block *block = block_at(blocks, blocks->next++);
    const uint8_t *cells = cells_of(block, index), *end = cells;
    TRY((leaf->cell_bytes       ? add_fixed
         : leaf->max_repetition ? add_repeated
                                : add_variable)(blocks, leaf, &end, block->row_count, page));
    if (block->row_count > 1)
        block->cursor.at = end;
    if (blocks->next + 1 < blocks->count)
        prefetch(block[2].cursor.at, MIN((size_t)(end - cells), PREFETCH_BYTES));
    page->row_count += block->row_count;
    page->is_last = blocks->next == blocks->count;
    return FARO_OK;
}

faro_status row_blocks_next_page(struct row_blocks *blocks, uint32_t leaf, struct column_page *page)
{
    size_t most = blocks->plan->page_bytes;
    *page = (struct column_page){.values.width = blocks->plan->schema->leaves[leaf].width};
    while (!page->is_last && page->row_count < PAGE_ROWS_MAX && page->values.size < most &&
           page->level_count < most / sizeof(uint32_t))
        TRY(add_block(blocks, leaf, page));
    if (page->is_last)
        blocks->next = 0;
    return FARO_OK;
}

static struct leaf_value first_value(const struct row_leaf *leaf, const uint8_t *cells,
                                     size_t row_count)
{
    if (leaf->max_repetition)
        return element_take(leaf, (struct bytes[]){cell_take_elements(&cells)});
    struct leaf_value value = cell_take(leaf, &cells);
    if (leaf->cell_bytes && leaf->max_definition)
        value.bytes.data += row_count - 1; /* the other rows' definitions */
    return value;
}

faro_status row_blocks_sample(struct row_blocks *blocks, uint32_t index, struct region *space,
                              struct plain_values *values)
{
    const struct row_leaf *leaf = &blocks->plan->schema->leaves[index];
    TRY(region_reserve(space, blocks->budget,
                       ROW_SAMPLE_VALUES * (PLAIN_SIZE_BYTES + SAMPLE_VALUE_BYTES_MAX)));
    *values = (struct plain_values){space->data, .width = leaf->width};
    size_t step = howmany(blocks->count - blocks->next, ROW_SAMPLE_VALUES);
    for (size_t i = blocks->next; i < blocks->count; i += step) {
        struct row_block *block = block_at(blocks, i);
        struct leaf_value value = first_value(leaf, cells_of(block, index), block->row_count);
        if (!leaf_value_is_null(leaf, &value) && value.bytes.size <= SAMPLE_VALUE_BYTES_MAX)
            plain_add(values, value.bytes);
    }
    return FARO_OK;
}

faro_status row_blocks_make_headroom(struct row_blocks *blocks, struct column_page *page,
                                     size_t size)
{
    if (size <= PAGE_HEADROOM_BYTES)
        return FARO_OK;
    TRY(region_reserve(&blocks->values, blocks->budget, size + page->values.size));
    uint8_t *space = blocks->values.data;
    page->values.data = memmove(space + size, space + PAGE_HEADROOM_BYTES, page->values.size);
    return FARO_OK;
}

void row_blocks_free(struct row_blocks *blocks)
{
    region_free(&blocks->list);
    region_free(&blocks->repetitions);
    region_free(&blocks->definitions);
    region_free(&blocks->values);
}
