/* A dataset's table of contents, in memory and as _manifest.json (see docs/formats.md). */
#ifndef DATASET_MANIFEST_H
#define DATASET_MANIFEST_H

#include <limits.h>
#include <stdio.h>

#include "base/record_buffer.h"
#include "codec/decoder.h"
#include "dataset/json_bytes.h"
#include "dataset/map_format.h"
#include "dataset/stored_schema.h"
#include "key/key.h"

/* The manifest's "codec" if `codec_by_suffix` is set. Early releases then refuse the dataset. */
#define CODEC_BY_SUFFIX "by-suffix"
#define MANIFEST_NAME "_manifest.json"
#define PRIVATE_PREFIX ".faro-" /* of every other name that a directory has for our own use */
/* Holds the old dataset while plain files replace it. Readers use it if there is no manifest. */
#define KEPT_NAME PRIVATE_PREFIX "kept"
#define MANIFEST_VERSION 1
/* Written only for splits and for partitions of several files, which version 1 cannot describe. */
#define MANIFEST_VERSION_SHARDED 2
#define MANIFEST_DIRS_MAX 256
#define MANIFEST_ID_DIGITS 32

enum layout {
    LAYOUT_MAPS,  /* map outputs: data, index and checksums */
    LAYOUT_FILES, /* plain files for each partition, the header on top, compressed if so named */
    LAYOUT_HIVE,  /* the same, in column=value directories; partitions go in name order */
};

enum partitioner {
    PARTITIONER_CUSTOM, /* a caller's function or numbers, or shards of an ordered result */
    PARTITIONER_HASH,
    PARTITIONER_RANGE,
    PARTITIONER_ROUND_ROBIN,
    PARTITIONER_VALUE,
    PARTITIONER_SPLIT, /* each partition is a folder, and a dataset of its own too */
};

struct partitioning {
    enum partitioner partitioner;
    uint32_t count;
    struct bytes key;      /* key_spec_description(), or empty for callers' keys */
    struct bytes by;       /* key_spec_by() */
    struct records bounds; /* for ranges: encoded keys, as the values */
    struct bytes hash;     /* key_spec_hash(); empty is stored as KEY_HASH_NAME */
};

/* Sets `key`, `by` and `hash`, which last as long as `spec`. */
void partitioning_set_key(struct partitioning *partitioning, const struct key_spec *spec);
/* Whether it is by the very columns and flags of `spec`, which is bound to the dataset's format. */
bool partitioning_has_key(const struct partitioning *partitioning, const struct key_spec *spec);
/* Whether equal keys are certain to have equal partition numbers, whatever columns hold them. */
bool partitioning_equal(const struct partitioning *a, const struct partitioning *b);

enum sorting {
    SORTING_NONE,       /* input order */
    SORTING_BY_KEY,     /* by `sort_key` */
    SORTING_BY_STORED,  /* by the stored keys, as bytes */
    SORTING_BY_COMPARE, /* by the stored keys, under a comparator that readers must bring */
};

/* What a dataset's writer says about it. */
struct schema {
    enum layout layout;
    struct format format;
    bool raw; /* only the caller knows where records end, and `format` is unused */
    /* Each record is length-prefixed, and holds a big-endian 32-bit key size, key and value. */
    bool stores_keys;
    struct bytes header; /* all that goes on top of an output: byte-order mark, comments, names */
    struct bytes names;  /* the record of column names alone, or empty */
    faro_codec codec;    /* of segments; FARO_CODEC_AUTO stands for none */
    /* Plain files named .xz, .bz2 or .lz4 are compressed. Early releases left those plain. */
    bool codec_by_suffix;
    struct partitioning partitioning;
    enum sorting sorting;
    struct bytes sort_key, sort_by; /* as `key` and `by` in a partitioning */
};

static inline bool schema_stores_rows(const struct schema *schema)
{
    return schema->layout == LAYOUT_MAPS && schema->format.kind == FORMAT_TYPED;
}

/* Sets SORTING_BY_KEY, with texts that last as long as `spec`. Its salt must be 0. */
void schema_set_sort_key(struct schema *schema, const struct key_spec *spec);

static inline bool needs_codec_by_suffix(enum codec codec)
{
    return codec == CODEC_XZ || codec == CODEC_BZIP2 || codec == CODEC_LZ4_FRAME;
}

static inline enum codec segment_codec(faro_codec codec)
{
    return codec == FARO_CODEC_ZSTD     ? CODEC_ZSTD
           : codec == FARO_CODEC_LZ4    ? CODEC_LZ4
           : codec == FARO_CODEC_SNAPPY ? CODEC_SNAPPY
                                        : CODEC_NONE;
}

/* A map output or a plain file. */
struct member {
    uint64_t bytes; /* of the data file */
    uint64_t records;
    uint32_t partition; /* of a plain file */
    uint16_t dir;
    bool is_missing; /* see dataset_open_remaining() */
};

/* Set `budget` and zero the rest. */
struct manifest {
    struct budget *budget;
    char id[MANIFEST_ID_DIGITS + 1]; /* random, in hexadecimal */
    uint64_t generation;             /* 1, or one more than the dataset that it replaced */
    struct schema schema;
    uint64_t bytes, records;
    uint32_t member_count;
    struct stored_schema *stored_schema; /* of typed rows in map outputs, if it has been read */

    /* What the above points into. */
    struct region members;
    struct record_buffer dirs, names, bounds, texts;
};

void manifest_free(struct manifest *manifest);

faro_status manifest_draw_id(struct manifest *manifest);
/* Copies what `schema` points to, with a NUL after each text. Once for each manifest. */
faro_status manifest_set_schema(struct manifest *manifest, const struct schema *schema);
/* The same for a writer that has added all the members. Checks that they fit the schema. */
faro_status manifest_finish(struct manifest *manifest, struct schema schema);
faro_status manifest_add_dir(struct manifest *manifest, const char *path);
/* A plain file begins the next partition, unless manifest_continue_partition() follows. */
faro_status manifest_add_member(struct manifest *manifest, const char *name, uint32_t dir,
                                uint64_t bytes, uint64_t records);
void manifest_continue_partition(struct manifest *manifest);
/* Empties a member, and takes it out of the totals. */
void manifest_set_missing(struct manifest *manifest, size_t index);

static inline const struct member *manifest_member(const struct manifest *manifest, size_t index)
{
    return (const struct member *)manifest->members.data + index;
}

/* This and the next two are for plain files. */
static inline uint32_t manifest_count_partitions(const struct manifest *manifest)
{
    uint32_t count = manifest->member_count;
    return count ? manifest_member(manifest, count - 1)->partition + 1 : 0;
}

static inline bool manifest_begins_partition(const struct manifest *manifest, size_t index)
{
    const struct member *member = manifest_member(manifest, index);
    return !index || member->partition != member[-1].partition;
}

/* The partition's first file, or `member_count` if it is beyond the last. */
uint32_t manifest_first_member(const struct manifest *manifest, uint32_t partition);

/* Relative to the member's directory. A map output's files add their suffixes to it. */
const char *manifest_member_name(const struct manifest *manifest, size_t index);
/* How many files each member has: a plain file is MAP_DATA alone. */
static inline unsigned manifest_member_files(const struct manifest *manifest)
{
    return manifest->schema.layout == LAYOUT_MAPS ? MAP_FILES : 1;
}

struct file_name {
    char text[PATH_MAX];
};

struct file_name manifest_file_name(const struct manifest *manifest, size_t index,
                                    enum map_file file);
/* The manifest of the split that a member is in. */
struct file_name manifest_split_name(const struct manifest *manifest, size_t index);
/* The copy of the manifest by which directory `dir` shows that it is part of dataset `id`. */
struct short_text manifest_claim_name(const char *id, unsigned dir);
/* Absolute, as it was when the dataset was written. */
const char *manifest_dir(const struct manifest *manifest, size_t index);

/* Whether `name` is relative, has no empty, "." or ".." component, and is not one of ours. */
bool member_name_is_safe(const char *name);

/* Both take the name of a file in `dir_fd`. Reading validates every field. */
faro_status manifest_write(const struct manifest *manifest, int dir_fd, const char *name);
faro_status manifest_read(struct manifest *manifest, int dir_fd, const char *name);
/* The same from a stream, which stays the caller's. `name` is for messages. */
faro_status manifest_read_stream(struct manifest *manifest, FILE *file, const char *name);

/* As the manifest spells them, by number. Each list ends with NULL. */
extern const char *const layout_names[], *const partitioner_names[],
                                             *const sorting_names[], *const segment_codec_names[];

#endif
