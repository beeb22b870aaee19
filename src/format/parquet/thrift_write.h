/*
 * Writes Thrift's compact protocol. A failure is kept in the packer, so callers check once.
 *
 * A field is written by its id. An item of a list, and the outermost struct, have THRIFT_ITEM.
 */
#ifndef FORMAT_PARQUET_THRIFT_WRITE_H
#define FORMAT_PARQUET_THRIFT_WRITE_H

#include "base/pack.h"
#include "format/parquet/constants.h"

#define THRIFT_ITEM INT32_MIN
#define THRIFT_WRITE_DEPTH_MAX 8

/* Set `out` and zero the rest. */
struct thrift_writer {
    struct packer *out;
    unsigned depth;
    int last_ids[THRIFT_WRITE_DEPTH_MAX]; /* of each open struct */
};

/* Only a field's header. The caller packs its value. */
void thrift_put_field(struct thrift_writer *writer, int id, enum thrift_type type);

void thrift_put_bool(struct thrift_writer *writer, int id, bool value);
void thrift_put_i8(struct thrift_writer *writer, int id, int8_t value);
void thrift_put_i32(struct thrift_writer *writer, int id, int32_t value);
void thrift_put_i64(struct thrift_writer *writer, int id, int64_t value);
void thrift_put_binary(struct thrift_writer *writer, int id, struct bytes value);
/* Its items follow, and nothing ends it. */
void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type type, size_t count);
void thrift_put_struct(struct thrift_writer *writer, int id);
void thrift_put_end(struct thrift_writer *writer);

#endif
