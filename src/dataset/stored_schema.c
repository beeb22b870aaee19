#include "dataset/stored_schema.h"

#include <jansson.h>
#include <stdlib.h>

#include "dataset/json_bytes.h"
#include "format/arrow/schema_export.h"
#include "format/arrow/schema_import.h"
#include "format/row_validation.h"

static json_t *json_of_field(const struct ArrowSchema *field)
{
    json_t *json = json_pack("{so so sI}", "name", json_of_path(field->name), "format",
                             json_of_path(field->format), "flags", (json_int_t)field->flags);
    int failed = 0;
    if (field->metadata)
        failed |= json_object_set_new(json, "metadata",
                                      json_of_bytes(arrow_metadata_at(field->metadata, INT32_MAX)));
    if (field->dictionary)
        failed |= json_object_set_new(json, "dictionary", json_of_field(field->dictionary));
    if (field->n_children)
        failed |= json_object_set_new(json, "children", json_array());
    for (int64_t i = 0; i < field->n_children; i++)
        failed |= json_array_append_new(json_object_get(json, "children"),
                                        json_of_field(field->children[i]));
    if (failed)
        json_decref(json);
    return failed ? NULL : json;
}

static json_t *json_of_orders(const struct arrow_fields *fields)
{
    json_t *orders = json_array();
    for (uint32_t leaf = 0; leaf < fields->schema->leaf_count; leaf++) {
        struct bytes order = fields->at[fields->of_leaves[leaf]].description.order;
        if (order.size && json_array_append_new(orders, json_pack("{si so}", "leaf", leaf, "values",
                                                                  json_of_bytes(order)))) {
            json_decref(orders);
            return NULL;
        }
    }
    return orders;
}

json_t *stored_schema_to_json(const struct row_schema *rows)
{
    struct arrow_fields fields = {0};
    struct ArrowSchema schema;
    json_t *json = NULL;
    if (!arrow_fields_open(&fields, rows) && !arrow_schema_export(&fields, &schema)) {
        json = json_pack("{so so}", "schema", json_of_field(&schema), "dictionary_orders",
                         json_of_orders(&fields));
        ARROW_RELEASE(&schema);
    }
    arrow_fields_close(&fields);
    return json;
}

/* `texts` is for scratch. The parser of JSON bounds the depth. */
static faro_status read_field(const json_t *json, struct record_buffer *texts,
                              struct ArrowSchema *out)
{
    const struct bytes nul = {(const uint8_t *)"", 1};
    const json_t *children = json_object_get(json, "children");
    const json_t *dictionary = json_object_get(json, "dictionary");
    const json_t *metadata = json_object_get(json, "metadata");
    record_buffer_clear(texts);
    TRY(bytes_of_json(texts, json_object_get(json, "name"), "a column's name"));
    TRY(record_buffer_append(texts, (struct bytes){0}, nul));
    size_t format_at = texts->value_bytes;
    TRY(bytes_of_json(texts, json_object_get(json, "format"), "a column's format"));
    TRY(record_buffer_append(texts, (struct bytes){0}, nul));
    size_t metadata_at = texts->value_bytes;
    if (metadata)
        TRY(bytes_of_json(texts, metadata, "a column's metadata"));
    const char *text = (const char *)texts->values.data;
    if (metadata && !arrow_metadata_at(text + metadata_at, texts->value_bytes - metadata_at).size)
        return fail(FARO_E_CORRUPT, "a column's metadata is malformed");
    struct ArrowSchema model = {text + format_at,
                                text,
                                metadata ? text + metadata_at : NULL,
                                json_integer_value(json_object_get(json, "flags")),
                                (int64_t)json_array_size(children),
                                .dictionary = dictionary ? out : NULL};
    TRY(arrow_schema_make(&model, out));
    for (int64_t i = 0; i < out->n_children; i++)
        TRY(read_field(json_array_get(children, i), texts, out->children[i]));
    return dictionary ? read_field(dictionary, texts, out->dictionary) : FARO_OK;
}

static faro_status read_orders(const json_t *orders, struct record_buffer *texts,
                               struct row_schema *rows)
{
    for (size_t i = 0; i < json_array_size(orders); i++) {
        const json_t *order = json_array_get(orders, i);
        uint64_t leaf = json_integer_value(json_object_get(order, "leaf"));
        if (leaf >= rows->leaf_count)
            return fail(FARO_E_CORRUPT, "an order is for a column that it lacks");
        record_buffer_clear(texts);
        TRY(bytes_of_json(texts, json_object_get(order, "values"), "an order"));
        TRY(arrow_set_order(rows, leaf, (struct bytes){texts->values.data, texts->value_bytes}));
    }
    return FARO_OK;
}

faro_status stored_schema_from_json(const json_t *json, struct budget *budget,
                                    struct stored_schema **made)
{
    struct stored_schema *schema = *made = calloc(1, sizeof *schema);
    if (!schema)
        return fail_memory();
    schema->holders = 1;
    struct record_buffer texts = {.budget = budget};
    struct ArrowSchema arrow = {0};
    faro_status status = read_field(json_object_get(json, "schema"), &texts, &arrow);
    status = status ?: arrow_schema_import(&arrow, &schema->rows);
    status =
        status ?: read_orders(json_object_get(json, "dictionary_orders"), &texts, &schema->rows);
    ARROW_RELEASE(&arrow);
    record_buffer_free(&texts);
    TRY(status == FARO_E_ARGUMENT ? FARO_E_CORRUPT : status);
    return nesting_check_open(&schema->nesting, &schema->rows);
}

struct stored_schema *stored_schema_hold(struct stored_schema *schema)
{
    schema->holders++;
    return schema;
}

void stored_schema_drop(struct stored_schema *schema)
{
    if (!schema || --schema->holders)
        return;
    row_schema_free(&schema->rows);
    free(schema->nesting.pairs);
    free(schema);
}

faro_status stored_rows_check(const struct stored_schema *schema, struct bytes rows)
{
    return rows_validate(&schema->rows, &rows) ?: nesting_check_rows(&schema->nesting, rows);
}
