#include "key/key_rules.h"

#include "key/date_time.h"
#include "key/partition_hash.h"

static faro_status load_order(struct key_rules *rules, const char *option, struct budget *budget,
                              size_t most_bytes)
{
    size_t size = 0;
    for (bool quoted = false; option[size] && (quoted || option[size] != '='); size++)
        quoted ^= option[size] == '"';
    if (!size || !option[size] || !option[size + 1])
        return fail(FARO_E_ARGUMENT, "%s is not COL=FILE; write it like {order 1=genome.fa.fai}",
                    quoted_text(bytes_of_string(option)).text);
    struct column_order *order = &rules->orders[rules->order_count++];
    if (!(order->column = strndup(option, size)))
        return fail_memory();
    return value_list_read(&order->list, option + size + 1, budget, most_bytes);
}

static faro_status check_hash(const struct key_rules *rules)
{
    struct spark_type type;
    if (!rules->hash_types)
        return FARO_OK;
    if (rules->hash != HASH_SPARK)
        return fail(FARO_E_ARGUMENT, "{hash-types} names Spark's types; add {hash spark}");
    const char *rest = rules->hash_types;
    do
        TRY(spark_type_take(&rest, &type));
    while (*rest);
    return FARO_OK;
}

faro_status key_rules_load(struct key_rules *rules, struct budget *budget, size_t most_bytes)
{
    const struct text_list *options = &rules->order_options;
    TRY(check_hash(rules));
    if (rules->date_format)
        TRY(date_format_check(rules->date_format));
    if (options->count && !(rules->orders = calloc(options->count, sizeof *rules->orders)))
        return fail_memory();
    for (size_t i = 0; i < options->count; i++)
        TRY_AT(load_order(rules, options->items[i], budget, most_bytes - key_rules_bytes(rules)),
               "{order}");
    return rules->locale_name ? key_locale_open(rules->locale_name, budget, &rules->locale)
                              : FARO_OK;
}

void key_rules_unload(struct key_rules *rules)
{
    for (; rules->order_count; rules->order_count--) {
        free(rules->orders[rules->order_count - 1].column);
        value_list_free(&rules->orders[rules->order_count - 1].list);
    }
    free(rules->orders);
    key_locale_close(rules->locale);
    rules->orders = NULL;
    rules->locale = NULL;
}

size_t key_rules_bytes(const struct key_rules *rules)
{
    size_t bytes = rules->locale && key_locale_collation(rules->locale) ? LOCALE_BYTES : 0;
    for (size_t i = 0; i < rules->order_count; i++)
        bytes += value_list_bytes(&rules->orders[i].list);
    return bytes;
}

faro_status key_rules_check_used(const struct key_rules *rules)
{
    for (size_t i = 0; i < rules->order_count; i++)
        if (!rules->orders[i].is_used)
            return fail(FARO_E_ARGUMENT,
                        "{order}: %s is no column of the key; name it there, as in {by %s}",
                        quoted_text(bytes_of_string(rules->orders[i].column)).text,
                        rules->orders[i].column);
    if (rules->date_format && !rules->date_format_is_used)
        return fail(FARO_E_ARGUMENT,
                    "{date-format} is for columns with the flag t; add it, as in {by 1:t}");
    return FARO_OK;
}

uint64_t key_rules_digest_orders(const struct key_rules *rules)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < rules->order_count; i++) {
        uint8_t bytes[sizeof digest];
        store_le64(bytes, rules->orders[i].list.digest);
        digest = partition_hash((struct bytes){bytes, sizeof bytes}, digest);
    }
    return digest;
}
