#include "format/row_metadata.h"

#include <jansson.h>

/* pandas stores a RangeIndex as its start and step. One that is 0, 1, 2 and so on stays true. */
static bool drop_row_labels(json_t *pandas)
{
    json_t *indexes = json_object_get(pandas, "index_columns"), *index = json_array_get(indexes, 0);
    bool only_numbers = json_integer_value(json_object_get(index, "start")) == 0 &&
                        json_integer_value(json_object_get(index, "step")) == 1 &&
                        !json_is_string(json_object_get(index, "name"));
    return json_is_object(index) && !only_numbers && json_array_remove(indexes, 0) == 0;
}

/* GeoParquet's box is around the shapes of one file. */
static bool drop_boxes(json_t *geo)
{
    const char *name;
    json_t *column;
    bool dropped = false;
    json_object_foreach(json_object_get(geo, "columns"), name, column)
    {
        dropped |= json_object_del(column, "bbox") == 0;
    }
    return dropped;
}

faro_status row_metadata_correct(const struct metadata_entry *entry, char **text)
{
    bool is_pandas = bytes_equal(entry->key, bytes_of_string("pandas"));
    *text = NULL;
    if (!entry->value.size || !(is_pandas || bytes_equal(entry->key, bytes_of_string("geo"))))
        return FARO_OK;
    json_t *json = json_loadb((const char *)entry->value.data, entry->value.size, 0, NULL);
    bool changed = is_pandas ? drop_row_labels(json) : drop_boxes(json);
    *text = changed ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return changed && !*text ? fail_memory() : FARO_OK;
}
