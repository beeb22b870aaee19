#include "key/part_rules.h"

#include <inttypes.h>

#include "key/collate.h"
#include "key/partition_hash.h"

static bool same_path(const struct json_path *a, const struct json_path *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (!bytes_equal(a->steps[i].name, b->steps[i].name))
            return false;
    return a->count == b->count;
}

/* Whether the one column of `named` is what `part` holds. */
static bool is_column_of(const struct key_spec *spec, const struct key_part *part,
                         const struct columns *named)
{
    const struct column *own = &spec->columns.at[spec->part_count];
    const struct gnu_key *place = &part->place;
    if (named->count != 1 || *named->at->flags || spec->source == KEY_FROM_RECORD)
        return false;
    if (spec->source == KEY_FROM_GNU)
        return named->format.kind != FORMAT_JSONL && place->start_field == named->at->index &&
               place->end_field == place->start_field && !place->start_char && !place->end_char;
    if (named->format.kind == FORMAT_JSONL)
        return same_path(named->paths, &spec->columns.paths[spec->part_count]);
    return own->index == named->at->index && own->length == named->at->length;
}

faro_status part_find_order(const struct key_spec *spec, struct bytes header, struct key_part *part)
{
    for (size_t i = 0; spec->rules && i < spec->rules->order_count; i++) {
        struct column_order *order = &spec->rules->orders[i];
        struct columns named = {.format = spec->columns.format};
        /* A name that this input lacks may be meant for the other side of a join. */
        bool matches = columns_add(&named, order->column, header) == FARO_OK &&
                       is_column_of(spec, part, &named);
        columns_free(&named);
        if (matches && part->list)
            return fail(FARO_E_ARGUMENT, "{order} is given twice for column %s; keep one",
                        quoted_text(bytes_of_string(order->column)).text);
        if (matches)
            part->list = &order->list;
        if (matches || spec->columns.input_is_empty)
            order->is_used = true;
    }
    return FARO_OK;
}

/* Whether the part's values are text, or may be. */
static bool holds_text(const struct key_spec *spec, const struct key_part *part)
{
    const struct format *format = &spec->columns.format;
    if (format->kind != FORMAT_TYPED)
        return format_is_text(format);
    const struct row_node *node = &format->schema->nodes[part->node];
    return node->kind == NODE_LEAF && !node->max_repetition &&
           (part->kind != PART_JSON || node->type.kind <= SCALAR_STRING);
}

faro_status part_apply_rules(const struct key_spec *spec, struct key_part *part)
{
    struct key_rules *rules = spec->rules;
    /* In a column, numbers are written as the number format says. */
    bool is_strict_number = spec->source != KEY_FROM_GNU && part->flags & KEY_NUMBERS;
    if (part->list && part->flags & ~(KEY_REVERSE | KEY_BLANKS_START | KEY_BLANKS_END))
        return fail(FARO_E_ARGUMENT, "a column under {order} takes no flag but b and r; drop them");
    if (part->list && spec->source == KEY_FROM_GNU && spec->separator == GNU_BLANKS)
        part->flags |= KEY_BLANKS_START;
    if (part->list)
        part->flags |= KEY_LISTED;
    else if (rules && part->flags & KEY_TIME)
        rules->date_format_is_used = true;
    else if (rules && rules->locale && !is_strict_number && holds_text(spec, part) &&
             key_locale_affects(rules->locale, part->flags))
        part->flags |= KEY_LOCALE;
    return FARO_OK;
}

void part_print_rules(FILE *out, const struct key_spec *spec, const struct key_part *part)
{
    if (part->flags & KEY_LISTED)
        fprintf(out, "@order-%016" PRIx64, part->list->digest);
    if (part->flags & KEY_LOCALE)
        fprintf(out, "@locale-%016" PRIx64, key_locale_digest(spec->rules->locale));
    if (part->flags & KEY_TIME && !part->is_binary && spec_date_format(spec))
        fprintf(out, "@date-format-%016" PRIx64,
                partition_hash(bytes_of_string(spec_date_format(spec)), 0));
}

/* Used when --hash-types is not given. */
static faro_status infer_spark_type(const struct key_spec *spec, struct key_part *part)
{
    const struct format *format = &spec->columns.format;
    part->spark_type = (struct spark_type){.kind = SPARK_STRING};
    bool is_certain =
        format->kind == FORMAT_TYPED
            ? spark_type_of_node(&format->schema->nodes[part->node], &part->spark_type)
            : true;
    if (is_certain && (part->spark_type.kind != SPARK_STRING || !(part->flags & KEY_DECIMALS)))
        return FARO_OK;
    return fail(FARO_E_ARGUMENT,
                "Spark's hash depends on the type of column %s; name the key's types, as in "
                "{hash-types long}",
                quoted_text(bytes_of_string(part->name)).text);
}

static faro_status choose_spark_types(struct key_spec *spec)
{
    const char *rest = spec->rules->hash_types;
    size_t count = 0;
    for (; count < spec->part_count && (!rest || *rest); count++) {
        struct key_part *part = &spec->parts[count];
        TRY(rest ? spark_type_take(&rest, &part->spark_type) : infer_spark_type(spec, part));
        if (part->spark_type.kind == SPARK_DATE || part->spark_type.kind == SPARK_TIMESTAMP)
            spec->rules->date_format_is_used = true;
    }
    if (count < spec->part_count || (rest && *rest))
        return fail(FARO_E_ARGUMENT, "{hash-types} needs one type for each column of the key: %zu",
                    spec->part_count);
    return FARO_OK;
}

faro_status spec_apply_hash(struct key_spec *spec)
{
    spec->hash = spec->rules->hash;
    for (size_t i = 0; i < spec->part_count; i++)
        if (spec->parts[i].kind == PART_CELLS || spec->parts[i].flags & KEY_COLLATIONS)
            return fail(FARO_E_ARGUMENT,
                        "{hash} takes columns of single values, without the flags g, h, M, R and "
                        "V; name such columns with {by}");
    if (spec->hash == HASH_SPARK)
        return choose_spark_types(spec);
    if (spec->part_count > 1)
        return fail(FARO_E_ARGUMENT, "a key of Kafka or Hadoop is one column; name one with {by}");
    return FARO_OK;
}
