/*
 * A cursor on the pages of one column chunk. It only moves forward, and holds one page and the
 * dictionary. An *entry* is a value or a null, with its levels.
 */
#ifndef FORMAT_PARQUET_PAGE_READ_H
#define FORMAT_PARQUET_PAGE_READ_H

#include "format/parquet/footer_read.h"
#include "format/parquet/values_read.h"

/* What the cursors of one thread have in common. Set both budgets, and zero the rest. */
struct page_source {
    struct file_window file;
    struct page_coder coder;
};

void page_source_free(struct page_source *source);

/* Set `source`, and the first two fields of `values`; zero the rest. */
struct page_cursor {
    struct page_source *source;
    enum page_codec codec;
    uint64_t offset;      /* of the next page */
    uint64_t later_count; /* of entries, from that page on */
    bool expects_dictionary;

    struct region page;
    uint32_t left; /* of its entries; the caller counts them off */
    struct rle_decoder repetitions, definitions;
    struct value_decoder values;
};

void page_cursor_start(struct page_cursor *cursor, const struct column_chunk *chunk);
/* It may be started again. */
void page_cursor_free(struct page_cursor *cursor);

static inline size_t page_cursor_bytes(const struct page_cursor *cursor)
{
    return cursor->page.size + cursor->values.dictionary.size + cursor->values.joined.size;
}

/*
 * Loads the next page that has entries. Pages that lie wholly within the next *skip_count entries
 * are passed over unread, and taken off that count.
 */
faro_status page_cursor_next(struct page_cursor *cursor, uint64_t *skip_count);

/* What the headers of a chunk's pages tell. */
struct chunk_survey {
    size_t held_bytes;    /* the most that a cursor holds */
    size_t stored_bytes;  /* of the largest page, which passes through the file's window */
    uint64_t value_bytes; /* a guess, for values of varying size */
};

faro_status chunk_survey(struct file_window *file, const struct row_leaf *leaf,
                         const struct column_chunk *chunk, struct chunk_survey *survey);

#endif
