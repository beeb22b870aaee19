/* Rows are made by hand here, for the shapes of list that today's writers no longer make. */
#include "format/conversion.h"

#include "base/utf8.h"
#include "format/row.h"
#include "support/support.h"

static struct budget budget = {.plan_bytes = GIB, .limit_bytes = GIB};
static struct row_schema schema;

static void free_schema(void)
{
    row_schema_free(&schema);
}

TestSuite(conversion, .fini = free_schema);

/* Leaves hold one byte each, as an unsigned number. */
static uint32_t add(uint32_t parent, const char *name, enum repetition repetition,
                    enum node_kind kind)
{
    struct row_node node = {.name = name, .repetition = repetition, .kind = kind};
    if (kind == NODE_LEAF) {
        node.type.kind = SCALAR_UINT;
        node.width = 1;
    }
    assert_ok(parent ? row_schema_add(&schema, parent, &node)
                     : row_schema_add_leaf(&schema, &node));
    return schema.node_count - 1;
}

/* What a row of those cells becomes, or else the message. It lasts until the next call. */
static const char *convert_cells(enum format_kind kind, const char *select, struct bytes cells)
{
    static char result[MESSAGE_BYTES];
    uint8_t row[256 + SLACK_BYTES] = {0};
    store_be32(row, cells.size);
    memcpy(row + ROW_SIZE_BYTES, cells.data, cells.size);

    struct format typed = format_of_kind(FORMAT_TYPED);
    struct projection projection = {0};
    typed.schema = &schema;
    if (select)
        assert_ok(projection_open(&projection, &typed, select, (struct bytes){0}, false, &budget));
    struct row_text text = {.schema = select ? projection.format.schema : &schema,
                            .format = format_of_kind(kind)};
    assert_ok(row_text_open(&text, &budget));
    struct conversion conversion = {
        .from = &typed, .projection = select ? &projection : NULL, .text = &text};
    struct converter converter = converter_for(&conversion, &budget);
    if (convert_bytes(&converter, &(struct bytes){row, ROW_SIZE_BYTES + cells.size}, 1))
        memcpy(result, message_get(), strlen(message_get()) + 1);
    else
        *(char *)mempcpy(result, converter.made.values.data, converter.made.value_bytes - 1) = 0;
    converter_free(&converter);
    row_text_close(&text);
    projection_close(&projection);
    return result;
}

#define CELLS(...) ((struct bytes){(uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})
#define assert_json(expected, select, ...)                                                         \
    cr_assert_str_eq(convert_cells(FORMAT_JSONL, select, CELLS(__VA_ARGS__)), expected)

Test(conversion, a_repeated_leaf_is_a_list_with_or_without_a_list_above_it)
{
    add(ROW_ROOT, "bare", NODE_REPEATED, NODE_LEAF);
    add(add(ROW_ROOT, "list", NODE_OPTIONAL, NODE_LIST), "item", NODE_REPEATED, NODE_LEAF);
    assert_json("{\"bare\":[7,8],\"list\":[9]}", NULL, 6, 0, 1, 7, 1, 1, 8, 3, 0, 2, 9);
    assert_json("{\"bare\":[],\"list\":[]}", NULL, 2, 0, 0, 2, 0, 1);
    assert_json("{\"bare\":[],\"list\":null}", NULL, 2, 0, 0, 2, 0, 0);
    cr_assert_str_eq(convert_cells(FORMAT_CSV, NULL, CELLS(6, 0, 1, 7, 1, 1, 8, 2, 0, 0)),
                     "\"[7,8]\",");
}

Test(conversion, a_repeated_group_of_one_field_is_the_element_only_under_old_names)
{
    static const char *const names[][2] = {{"a", "array"}, {"b", "b_tuple"}, {"c", "b_tuple"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint32_t list = add(ROW_ROOT, names[i][0], NODE_REQUIRED, NODE_LIST);
        add(add(list, names[i][1], NODE_REPEATED, NODE_STRUCT), "x", NODE_REQUIRED, NODE_LEAF);
    }
    assert_json("{\"a\":[{\"x\":1}],\"b\":[{\"x\":2}],\"c\":[3]}", NULL, 3, 0, 1, 1, 3, 0, 1, 2, 3,
                0, 1, 3);
}

Test(conversion, a_repeated_list_is_a_list_of_lists)
{
    uint32_t outer = add(ROW_ROOT, "a", NODE_REQUIRED, NODE_LIST);
    add(add(outer, "array", NODE_REPEATED, NODE_LIST), "array", NODE_REPEATED, NODE_LEAF);
    assert_json("{\"a\":[[1,2],[],[3]]}", NULL, 11, 0, 2, 1, 2, 2, 2, 1, 1, 1, 2, 3);
}

Test(conversion, a_map_without_values_is_a_list_of_its_keys)
{
    uint32_t map = add(ROW_ROOT, "set", NODE_REQUIRED, NODE_MAP);
    add(add(map, "key_value", NODE_REPEATED, NODE_STRUCT), "key", NODE_REQUIRED, NODE_LEAF);
    assert_json("{\"set\":[4,5]}", NULL, 6, 0, 1, 4, 1, 1, 5);
}

Test(conversion, leaves_that_disagree_on_the_length_of_a_list_are_an_error)
{
    uint32_t list = add(ROW_ROOT, "pairs", NODE_REQUIRED, NODE_LIST);
    uint32_t pair = add(list, "pair", NODE_REPEATED, NODE_STRUCT);
    add(pair, "x", NODE_REQUIRED, NODE_LEAF);
    add(pair, "y", NODE_REQUIRED, NODE_LEAF);
    assert_json("{\"pairs\":[{\"x\":1,\"y\":2}]}", NULL, 3, 0, 1, 1, 3, 0, 1, 2);
    cr_assert(strstr(convert_cells(FORMAT_JSONL, NULL, CELLS(6, 0, 1, 1, 1, 1, 3, 3, 0, 1, 2)),
                     "'pairs' disagree"));
    cr_assert(strstr(convert_cells(FORMAT_JSONL, NULL, CELLS(3, 0, 1, 1, 6, 0, 1, 2, 1, 1, 3)),
                     "'pairs' disagree"));
}

Test(conversion, a_selected_field_is_null_wherever_its_struct_was)
{
    uint32_t outer = add(ROW_ROOT, "s", NODE_OPTIONAL, NODE_STRUCT);
    add(outer, "must", NODE_REQUIRED, NODE_LEAF);
    add(outer, "may", NODE_OPTIONAL, NODE_LEAF);
    add(add(outer, "list", NODE_OPTIONAL, NODE_LIST), "item", NODE_REPEATED, NODE_LEAF);
    const char *select = "s.list,s.may,s.must";
    assert_json("{\"s.list\":[3,4],\"s.may\":2,\"s.must\":1}", select, 1, 1, 2, 2, 6, 0, 3, 3, 1, 3,
                4);
    assert_json("{\"s.list\":[],\"s.may\":null,\"s.must\":1}", select, 1, 1, 1, 0, 2, 0, 2);
    assert_json("{\"s.list\":null,\"s.may\":null,\"s.must\":null}", select, 0, 0, 0, 0, 2, 0, 0);
}

Test(conversion, only_well_formed_utf8_passes)
{
    static const char *const bad[] = {
        "\x80",  "\xc1\xbf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "12345678\xe2\x82",
        "\xc3(", "\xff"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_not(utf8_is_valid(bytes_of_string(bad[i])), "%zu", i);
    cr_assert(utf8_is_valid(bytes_of_string("long enough: \xc2\x80\xed\x9f\xbf\xf4\x8f\xbf\xbf")));
}
