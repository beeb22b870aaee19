#include "format/arrow/schema_export.h"

#include <stdlib.h>

#include "format/arrow/array_builder.h"
#include "format/row_metadata.h"

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        ARROW_RELEASE(schema->children[i]);
    if (schema->dictionary)
        ARROW_RELEASE(schema->dictionary);
    free(schema->private_data);
    schema->release = NULL;
}

/* One allocation: | the children and the dictionary | pointers to them | metadata | texts | */
faro_status arrow_schema_make(const struct ArrowSchema *model, struct ArrowSchema *out)
{
    struct bytes metadata = arrow_metadata_at(model->metadata, INT32_MAX);
    size_t count = model->n_children;
    size_t text_bytes = metadata.size + strlen(model->format) + strlen(model->name) + 2;
    struct ArrowSchema *below =
        calloc(1, (count + 1) * (sizeof *below + sizeof(void *)) + text_bytes);
    if (!below)
        return fail_memory();
    *out = (struct ArrowSchema){.flags = model->flags,
                                .n_children = model->n_children,
                                .children = (struct ArrowSchema **)(below + count + 1),
                                .dictionary = model->dictionary ? below + count : NULL,
                                .release = release_schema,
                                .private_data = below};
    for (size_t i = 0; i < count; i++)
        out->children[i] = below + i;
    char *text = (char *)(out->children + count);
    if (metadata.size)
        out->metadata = memcpy(text, metadata.data, metadata.size);
    out->format = text += metadata.size;
    out->name = text = stpcpy(text, model->format) + 1;
    stpcpy(text, model->name);
    return FARO_OK;
}

faro_status arrow_schema_copy(const struct ArrowSchema *from, struct ArrowSchema *out)
{
    out->release = NULL;
    faro_status status = arrow_schema_make(from, out);
    for (int64_t i = 0; !status && i < from->n_children; i++)
        status = arrow_schema_copy(from->children[i], out->children[i]);
    if (!status && from->dictionary)
        status = arrow_schema_copy(from->dictionary, out->dictionary);
    if (status)
        ARROW_RELEASE(out);
    return status;
}

static const char *metadata_or_null(struct bytes metadata)
{
    return metadata.size ? (const char *)metadata.data : NULL;
}

static faro_status export_field(const struct arrow_fields *fields, uint32_t index,
                                struct bytes metadata, struct ArrowSchema *out)
{
    const struct arrow_field *field = &fields->at[index];
    const struct arrow_description *description = &field->description;
    const char index_format[] = {description->index_format, '\0'};
    struct ArrowSchema values = {description->format, "",
                                 metadata_or_null(description->value_metadata),
                                 .flags = ARROW_FLAG_NULLABLE};
    struct ArrowSchema model = {field->index_width ? index_format : description->format,
                                field->name,
                                metadata_or_null(metadata),
                                description->flags | (field->is_nullable ? ARROW_FLAG_NULLABLE : 0),
                                field->child_count,
                                .dictionary = field->index_width ? &values : NULL};
    TRY(arrow_schema_make(&model, out));
    for (uint32_t child = index + 1; child < field->end; child = fields->at[child].end)
        TRY(export_field(fields, child, fields->at[child].description.metadata,
                         out->children[fields->at[child].place]));
    return out->dictionary ? arrow_schema_make(&values, out->dictionary) : FARO_OK;
}

static faro_status add_text(struct heap_buffer *metadata, struct bytes text)
{
    TRY(heap_buffer_reserve(metadata, sizeof(uint32_t) + text.size));
    uint8_t *at = metadata->data + metadata->size;
    store_le32(at, text.size);
    if (text.size)
        memcpy(at + sizeof(uint32_t), text.data, text.size);
    metadata->size += sizeof(uint32_t) + text.size;
    return FARO_OK;
}

/* `metadata` stays empty if there is no entry. */
static faro_status encode_metadata(const struct row_schema *schema, struct heap_buffer *metadata)
{
    for (size_t i = 0, count = 0; i < schema->metadata_count; i++) {
        const struct metadata_entry *entry = &schema->metadata[i];
        char *text;
        /* A Parquet file's copy of the schema that it was written from. */
        if (bytes_equal(entry->key, bytes_of_string("ARROW:schema")))
            continue;
        if (!count) /* room for the count */
            TRY(add_text(metadata, (struct bytes){0}));
        store_le32(metadata->data, ++count);
        TRY(add_text(metadata, entry->key));
        TRY(row_metadata_correct(entry, &text));
        faro_status status = add_text(metadata, text ? bytes_of_string(text) : entry->value);
        free(text);
        TRY(status);
    }
    return FARO_OK;
}

faro_status arrow_schema_export(const struct arrow_fields *fields, struct ArrowSchema *out)
{
    struct heap_buffer metadata = {0};
    out->release = NULL;
    faro_status status = encode_metadata(fields->schema, &metadata);
    status = status ?: export_field(fields, 0, (struct bytes){metadata.data, metadata.size}, out);
    free(metadata.data);
    if (status)
        ARROW_RELEASE(out);
    return status;
}
