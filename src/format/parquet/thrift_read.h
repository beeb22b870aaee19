/*
 * Reads Thrift's compact protocol, from memory or through a window on a file.
 *
 * A reader remembers its first failure, and gives zeroes from then on. So callers check once:
 *
 *     struct thrift_reader reader = {.rest = bytes};
 *     FOR_EACH_THRIFT_FIELD (field, &reader, THRIFT_STRUCT)
 *         if (field.id == 1)
 *             number = thrift_read_int(&reader, field.type);
 *         else
 *             thrift_skip(&reader, field.type);
 *     TRY(thrift_check(&reader, "the footer"));
 *
 * Each function is told the type that the value has, and fails if it wants another.
 */
#ifndef FORMAT_PARQUET_THRIFT_READ_H
#define FORMAT_PARQUET_THRIFT_READ_H

#include "format/parquet/constants.h"
#include "format/parquet/file_window.h"

struct thrift_reader {
    struct bytes rest;
    bool bad;
    /* Optional: where more comes from. Nobody else may use the window meanwhile. */
    struct file_window *window;
    uint64_t rest_end;  /* as an offset in the file */
    faro_status status; /* of reading it */
};

struct thrift_field {
    int id;
    enum thrift_type type;
};

static inline struct thrift_reader thrift_reader_at(struct file_window *window, uint64_t offset)
{
    return (struct thrift_reader){.window = window, .rest_end = offset};
}

static inline uint64_t thrift_offset(const struct thrift_reader *reader)
{
    return reader->rest_end - reader->rest.size;
}

/* FARO_E_CORRUPT, saying that `what` is damaged, if the reader has gone bad. */
faro_status thrift_check(const struct thrift_reader *reader, const char *what);

/* What comes before the first field of a struct. */
struct thrift_field thrift_enter_struct(struct thrift_reader *reader, enum thrift_type type);
/* Moves from one field to the next, whose value must then be read or skipped. False at the end. */
bool thrift_next_field(struct thrift_reader *reader, struct thrift_field *field);

#define FOR_EACH_THRIFT_FIELD(field, reader, type)                                                 \
    for (struct thrift_field field = thrift_enter_struct(reader, type);                            \
         thrift_next_field(reader, &(field));)

/* Of any width. */
int64_t thrift_read_int(struct thrift_reader *reader, enum thrift_type type);
/* The same for one that must lie between 0 and `most`. */
uint64_t thrift_read_count(struct thrift_reader *reader, enum thrift_type type, uint64_t most);
/* From a window, the bytes last until the next call. */
struct bytes thrift_read_binary(struct thrift_reader *reader, enum thrift_type type);
/* The number of elements that follow. */
uint32_t thrift_read_list(struct thrift_reader *reader, enum thrift_type type,
                          enum thrift_type *element_type);
/* Passes over a field's value. */
void thrift_skip(struct thrift_reader *reader, enum thrift_type type);

#endif
