/*
 * Writes a manifest: JSON with one setting, bound or member on each line. Only one line is ever
 * held as a tree, so 100,000 files cost little memory here or in the reader.
 */
#include "dataset/manifest.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/cell.h"
#include "io/directory.h"

struct lines {
    FILE *file;
    XXH3_state_t hash;
    bool out_of_memory;
};

static int put_bytes(const char *bytes, size_t size, void *context)
{
    struct lines *lines = context;
    XXH3_64bits_update(&lines->hash, bytes, size);
    fwrite(bytes, 1, size, lines->file);
    return 0;
}

static void put_text(struct lines *lines, const char *text)
{
    put_bytes(text, strlen(text), lines);
}

/* Takes over `value`, which is NULL if making it failed. */
static void put_value(struct lines *lines, const char *before, json_t *value, const char *after)
{
    put_text(lines, before);
    /* Not json_dumps(): refused memory for a key, it leaves the key out and succeeds. */
    lines->out_of_memory |= json_dump_callback(value, put_bytes, lines, JSON_ENCODE_ANY) != 0;
    put_text(lines, after);
    json_decref(value);
}

static void put_setting(struct lines *lines, const char *name, json_t *value)
{
    put_text(lines, "  \"");
    put_text(lines, name);
    put_value(lines, "\": ", value, ",\n");
}

static void put_item(struct lines *lines, json_t *value, size_t index, size_t count)
{
    put_value(lines, "    ", value, index + 1 < count ? ",\n" : "\n");
}

static json_t *json_of_key(struct bytes description, struct bytes by)
{
    return json_pack("{so so si}", "by", json_of_bytes(by), "encoding", json_of_bytes(description),
                     "encoding_version", KEY_ENCODING_VERSION);
}

static json_t *json_of_dialect(const struct format *format)
{
    struct bytes nulls = {(const uint8_t *)format->nulls, format->null_bytes};
    return json_pack("{ss si ss so}", "format", format_name(format).text, "escape", format->escape,
                     "number_format", number_format_example(format->numbers), "nulls",
                     json_of_bytes(nulls));
}

static void put_schema(struct lines *lines, const struct schema *schema)
{
    const struct partitioning *partitioning = &schema->partitioning;
    struct short_text format = format_name(&schema->format);
    /* Releases without dialects then refuse the format, and do not misread the records. */
    if (schema->format.escape || schema->format.numbers || schema->format.null_bytes) {
        put_setting(lines, "dialect", json_of_dialect(&schema->format));
        format = (struct short_text){"dialect"};
    }
    if (schema_stores_rows(schema)) {
        put_setting(lines, "arrow", stored_schema_to_json(schema->format.schema));
        format = (struct short_text){STORED_ROWS_FORMAT};
    }
    put_setting(lines, "layout", json_string(layout_names[schema->layout]));
    put_setting(lines, "codec",
                json_string(schema->codec_by_suffix ? CODEC_BY_SUFFIX
                                                    : segment_codec_names[schema->codec]));
    put_setting(lines, "framing",
                json_pack("{ss si si sb}", "format", schema->raw ? "raw" : format.text, "separator",
                          schema->format.separator, "terminator", schema->format.terminator,
                          "stores_keys", schema->stores_keys));
    put_setting(lines, "header", json_of_bytes(schema->header));
    put_setting(lines, "names", json_of_bytes(schema->names));
    put_setting(lines, "partitions", json_integer(partitioning->count));
    put_setting(lines, "partitioning",
                json_pack("{ss so so}", "partitioner", partitioner_names[partitioning->partitioner],
                          "hash", json_of_bytes(partitioning->hash), "key",
                          json_of_key(partitioning->key, partitioning->by)));
    put_setting(lines, "sorting",
                json_pack("{ss so}", "order", sorting_names[schema->sorting], "key",
                          json_of_key(schema->sort_key, schema->sort_by)));
}

static bool is_sharded(const struct manifest *manifest)
{
    const struct schema *schema = &manifest->schema;
    return schema->partitioning.partitioner == PARTITIONER_SPLIT ||
           manifest_count_partitions(manifest) < manifest->member_count;
}

static json_t *json_of_member(const struct manifest *manifest, size_t index)
{
    const struct member *member = manifest_member(manifest, index);
    json_t *item =
        json_pack("{so si sI sI}", "name", json_of_path(manifest_member_name(manifest, index)),
                  "directory", (int)member->dir, "bytes", (json_int_t)member->bytes, "records",
                  (json_int_t)member->records);
    if (!item || !is_sharded(manifest) ||
        json_object_set_new(item, "partition", json_integer(member->partition)) == 0)
        return item;
    json_decref(item);
    return NULL;
}

static void put_lists(struct lines *lines, const struct manifest *manifest)
{
    put_text(lines, "  \"directories\": [\n");
    for (size_t i = 0; i < manifest->dirs.count; i++)
        put_item(lines, json_of_path(manifest_dir(manifest, i)), i, manifest->dirs.count);

    const struct records *bounds = &manifest->schema.partitioning.bounds;
    put_text(lines, "  ],\n  \"bounds\": [\n");
    for (size_t i = 0; i < bounds->count; i++)
        put_item(lines, json_of_bytes(records_value(bounds, i)), i, bounds->count);

    put_text(lines, "  ],\n  \"members\": [\n");
    for (size_t i = 0; i < manifest->member_count; i++)
        put_item(lines, json_of_member(manifest, i), i, manifest->member_count);
    put_text(lines, "  ],\n");
}

faro_status manifest_write(const struct manifest *manifest, int dir_fd, const char *name)
{
    int fd = directory_open(dir_fd, name, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fail_errno("cannot create %s", name);
    struct lines lines = {.file = fdopen(fd, "w")};
    if (!lines.file) {
        close(fd);
        return fail_memory();
    }
    XXH3_64bits_reset(&lines.hash);

    put_text(&lines, "{\n");
    put_setting(&lines, "faro_dataset",
                json_integer(is_sharded(manifest) ? MANIFEST_VERSION_SHARDED : MANIFEST_VERSION));
    put_setting(&lines, "id", json_string(manifest->id));
    put_setting(&lines, "generation", json_integer(manifest->generation));
    put_setting(&lines, "records", json_integer(manifest->records));
    put_setting(&lines, "bytes", json_integer(manifest->bytes));
    put_schema(&lines, &manifest->schema);
    put_lists(&lines, manifest);
    fprintf(lines.file, "  \"checksum\": \"%016" PRIx64 "\"\n}\n", XXH3_64bits_digest(&lines.hash));

    bool failed = ferror(lines.file);
    if (fclose(lines.file) != 0 || failed)
        return fail_errno("cannot write %s", name);
    return lines.out_of_memory ? fail_memory() : FARO_OK;
}
