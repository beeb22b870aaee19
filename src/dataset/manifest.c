/* The manifest in memory. manifest_write.c and manifest_read.c have its text. */
#include "dataset/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

const char *const layout_names[] = {"maps", "files", "hive", NULL};
const char *const partitioner_names[] = {"custom", "hash",  "range", "round-robin",
                                         "value",  "split", NULL};
const char *const sorting_names[] = {"none", "key", "stored-key", "comparator", NULL};
const char *const segment_codec_names[] = {"auto", "none", "zstd", "lz4", NULL};

void partitioning_set_key(struct partitioning *partitioning, const struct key_spec *spec)
{
    partitioning->key = bytes_of_string(key_spec_description(spec));
    partitioning->by = bytes_of_string(key_spec_by(spec));
    partitioning->hash = bytes_of_string(key_spec_hash(spec));
}

bool partitioning_has_key(const struct partitioning *partitioning, const struct key_spec *spec)
{
    return bytes_equal(partitioning->key, bytes_of_string(key_spec_description(spec))) &&
           bytes_equal(partitioning->by, bytes_of_string(key_spec_by(spec)));
}

bool partitioning_equal(const struct partitioning *a, const struct partitioning *b)
{
    if (a->partitioner != PARTITIONER_HASH && a->partitioner != PARTITIONER_RANGE)
        return false;
    if (a->partitioner != b->partitioner || a->count != b->count || !bytes_equal(a->key, b->key) ||
        !bytes_equal(a->hash, b->hash) || a->bounds.count != b->bounds.count)
        return false;
    for (size_t i = 0; i < a->bounds.count; i++)
        if (!bytes_equal(records_value(&a->bounds, i), records_value(&b->bounds, i)))
            return false;
    return true;
}

void schema_set_sort_key(struct schema *schema, const struct key_spec *spec)
{
    schema->sorting = SORTING_BY_KEY;
    schema->sort_key = bytes_of_string(key_spec_description(spec));
    schema->sort_by = bytes_of_string(key_spec_by(spec));
}

void manifest_free(struct manifest *manifest)
{
    stored_schema_drop(manifest->stored_schema);
    region_free(&manifest->members);
    record_buffer_free(&manifest->dirs);
    record_buffer_free(&manifest->names);
    record_buffer_free(&manifest->bounds);
    record_buffer_free(&manifest->texts);
    *manifest = (struct manifest){.budget = manifest->budget};
}

faro_status manifest_draw_id(struct manifest *manifest)
{
    uint64_t id[2];
    if (getrandom(id, sizeof id, 0) != sizeof id)
        return fail_errno("cannot draw an id for the dataset");
    sprintf(manifest->id, "%016" PRIx64 "%016" PRIx64, id[0], id[1]);
    return FARO_OK;
}

/* The record's key is not used, and its value ends with a NUL. */
static faro_status add_text(struct manifest *manifest, struct record_buffer *buffer,
                            struct bytes text)
{
    buffer->budget = manifest->budget;
    TRY(value_put(buffer, text.data, text.size));
    TRY(value_put(buffer, "", 1));
    return value_end(buffer, (struct bytes){0});
}

static const char *text_at(const struct record_buffer *buffer, size_t index)
{
    return (const char *)record_buffer_value(buffer, index).data;
}

faro_status manifest_set_schema(struct manifest *manifest, const struct schema *schema)
{
    struct schema *own = &manifest->schema;
    *own = *schema;
    if (own->codec == FARO_CODEC_AUTO || own->layout != LAYOUT_MAPS)
        own->codec = FARO_CODEC_NONE;
    if (own->raw)
        own->format = format_of_kind(FORMAT_LINES);
    if (!own->partitioning.hash.size)
        own->partitioning.hash = bytes_of_string(KEY_HASH_NAME);

    struct bytes *texts[] = {&own->header,           &own->names,           &own->sort_key,
                             &own->sort_by,          &own->partitioning.by, &own->partitioning.key,
                             &own->partitioning.hash};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(add_text(manifest, &manifest->texts, *texts[i]));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts[i]->data = (const uint8_t *)text_at(&manifest->texts, i);

    const struct records *bounds = &schema->partitioning.bounds;
    manifest->bounds.budget = manifest->budget;
    for (size_t i = 0; i < bounds->count; i++)
        TRY(record_buffer_append(&manifest->bounds, (struct bytes){0}, records_value(bounds, i)));
    own->partitioning.bounds = record_buffer_records(&manifest->bounds);
    return FARO_OK;
}

faro_status manifest_finish(struct manifest *manifest, struct schema schema)
{
    uint32_t written = manifest_count_partitions(manifest);
    if (schema.layout == LAYOUT_HIVE)
        schema.partitioning.count = written;
    if (schema.layout != LAYOUT_MAPS && schema.partitioning.count != written)
        return fail(FARO_E_ARGUMENT, "%u files were written for %u partitions",
                    manifest->member_count, schema.partitioning.count);
    if (schema.partitioning.count > PARTITIONS_MAX)
        return fail(FARO_E_LIMIT, "a dataset has at most %u partitions", PARTITIONS_MAX);
    schema.codec_by_suffix =
        schema.layout != LAYOUT_MAPS && manifest->member_count &&
        needs_codec_by_suffix(codec_of_name(manifest_member_name(manifest, 0), NULL));
    return manifest_set_schema(manifest, &schema);
}

faro_status manifest_add_dir(struct manifest *manifest, const char *path)
{
    return add_text(manifest, &manifest->dirs, bytes_of_string(path));
}

faro_status manifest_add_member(struct manifest *manifest, const char *name, uint32_t dir,
                                uint64_t bytes, uint64_t records)
{
    size_t index = manifest->member_count;
    TRY(region_grow(&manifest->members, manifest->budget, (index + 1) * sizeof(struct member)));
    TRY(add_text(manifest, &manifest->names, bytes_of_string(name)));
    ((struct member *)manifest->members.data)[index] = (struct member){
        bytes, records, .partition = manifest_count_partitions(manifest), .dir = dir};
    manifest->member_count++;
    manifest->bytes += bytes;
    manifest->records += records;
    return FARO_OK;
}

void manifest_continue_partition(struct manifest *manifest)
{
    ((struct member *)manifest->members.data)[manifest->member_count - 1].partition--;
}

void manifest_set_missing(struct manifest *manifest, size_t index)
{
    struct member *member = (struct member *)manifest->members.data + index;
    manifest->bytes -= member->bytes;
    manifest->records -= member->records;
    member->bytes = member->records = 0;
    member->is_missing = true;
}

uint32_t manifest_first_member(const struct manifest *manifest, uint32_t partition)
{
    uint32_t low = 0;
    for (uint32_t high = manifest->member_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (manifest_member(manifest, middle)->partition < partition)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *manifest_member_name(const struct manifest *manifest, size_t index)
{
    return text_at(&manifest->names, index);
}

const char *manifest_dir(const struct manifest *manifest, size_t index)
{
    return text_at(&manifest->dirs, index);
}

struct file_name manifest_file_name(const struct manifest *manifest, size_t index,
                                    enum map_file file)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s%s", manifest_member_name(manifest, index),
             manifest->schema.layout == LAYOUT_MAPS ? map_file_suffix(file) : "");
    return name;
}

struct file_name manifest_split_name(const struct manifest *manifest, size_t index)
{
    const char *member = manifest_member_name(manifest, index);
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%.*s/" MANIFEST_NAME,
             (int)MIN(strcspn(member, "/"), (size_t)NAME_MAX), member);
    return name;
}

struct short_text manifest_claim_name(const char *id, unsigned dir)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, PRIVATE_PREFIX "%.32s-%u", id, dir);
    return name;
}

bool member_name_is_safe(const char *name)
{
    if (strlen(name) + sizeof ".index" > PATH_MAX || strcmp(name, MANIFEST_NAME) == 0 ||
        strncmp(name, PRIVATE_PREFIX, strlen(PRIVATE_PREFIX)) == 0)
        return false;
    for (;;) {
        size_t size = strcspn(name, "/");
        if (size <= 2 && strspn(name, ".") >= size)
            return false;
        if (!name[size])
            return true;
        name += size + 1;
    }
}
