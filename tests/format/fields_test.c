/* Formats, fields, and columns as users name them. */
#include <stdio.h>

#include "format/ascii.h"
#include "format/fixture.h"

static struct bytes value_of(const struct field *field)
{
    static struct region spare;
    struct bytes value;
    assert_ok(field_value(field, &spare, &roomy_budget, &value));
    return value;
}

Test(format_fields, formats_by_name_and_by_path)
{
    const char *const names[] = {"lines", "lines:4", "csv", "jsonl", "fixed:1", "length-prefixed"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct format format = format_named(names[i]);
        cr_assert_str_eq(format_name(&format).text, names[i]);
    }
    struct format format;
    const char *const bad[] = {"", "fixed", "fixed:0", "fixed:-1", "lines:", "lines:2x", "csv:1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(format_parse(bad[i], &format), FARO_E_ARGUMENT, "format '");
    cr_assert(format_from_path("a/B.CSV.Gz", &format) && format.kind == FORMAT_CSV);
    format.separator = '"';
    assert_fails(format_check(&format), FARO_E_ARGUMENT, "cannot separate");
    cr_assert(format_from_path("r.fq.zst", &format) && format.lines == 4);
    cr_assert(!format_from_path("a.csv/gz", &format) && format.kind == FORMAT_LINES);
}

Test(format_fields, what_is_written_is_read_back)
{
    for (uint64_t round = 0; round < 5000; round++) {
        uint64_t seed = round;
        struct columns columns = {.format = format_named(round % 2 ? "csv" : "lines")};
        const char *pieces = round % 2 ? "a|\"|,|\n|\r|@|abcdefghijklmnopq" : "a|\"|,|abcdefghijk";
        uint8_t values[12][200], row[5000];
        size_t count = 1 + random_below(&seed, 12), sizes[12] = {0}, size = 0, written;
        for (size_t i = 0; i < count; i++) {
            sizes[i] = random_pieces(&seed, pieces, random_below(&seed, 10), values[i]);
            assert_ok(field_write(&columns.format, (struct bytes){values[i], sizes[i]}, row + size,
                                  &written));
            size += written;
            row[size++] = columns.format.separator;
        }
        size--;
        size += random_pieces(&seed, "\n|\r\n", 1, row + size);
        struct bytes record = with_slack((struct bytes){row, size});

        cr_assert_eq(fields_count(&columns.format, record), count, "seed %lu", round);
        struct field_cursor cursor = fields_of(&columns.format, record);
        struct field fields[3];
        for (size_t i = 0; i < count; i++)
            cr_assert(fields_next(&cursor, fields) &&
                      bytes_equal(value_of(fields), (struct bytes){values[i], sizes[i]}));
        cr_assert(!fields_next(&cursor, fields));

        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            char number[24];
            snprintf(number, sizeof number, "%lu", 1 + random_below(&seed, count));
            assert_ok(columns_add(&columns, number, LITERAL("")));
        }
        assert_ok(columns_pick(&columns, record, fields));
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            size_t index = columns.at[i].index;
            cr_assert(
                bytes_equal(value_of(&fields[i]), (struct bytes){values[index], sizes[index]}));
        }
        columns_free(&columns);
    }
}

Test(format_fields, lines_cannot_hold_their_separator)
{
    struct format lines = format_named("lines");
    uint8_t out[16];
    size_t size;
    assert_fails(field_write(&lines, LITERAL("a\tb"), out, &size), FARO_E_INPUT, "cannot quote");
}

Test(format_fields, columns_are_found_as_users_name_them)
{
    static const char *const cases[][5] = {
        /* format, header, column, record, value */
        {"csv", "id, Name \r\n", "name", "1,x\r\n", "x"},
        {"csv", "a,A\n", "A", "1,2\n", "2"},
        {"csv", "x,2024\n", "\"2024\"", "1,2\n", "2"},
        {"csv", "x,\"a,\"\"b:\"\n", "\"a,\"\"b:\":nr", "1,2\n", "2"},
        {"csv", "x,a.b\n", "a.b", "1,2\n", "2"},
        {"csv", "x,5\" disk\n", "5\" disk:r", "1,2\n", "2"},
        {"csv", "", "2", "5\" disk,b\"\n", "b\""},
        {"csv", "", "1", "\"Big\" \"Joe\",b\n", "Big \"Joe\""},
        {"lines", "", "1", "\"a\tb\"\n", "\"a"},
        {"lines:4", "", "2", "@id\r\nACGT\r\n+\r\nIIII\r\n", "ACGT"},
        {"fixed:6", "", "2+3", "ab\n\re\n", "\n\re"},
        {"jsonl", "", ".a.b[1]", "{\"a\":{\"b\":[1,\"x\"]}}\n", "x"},
        {"jsonl", "", "a.\"b.c:\".0", "{\"a\":{\"b.c:\":[7]}}\r\n", "7"},
        {"jsonl", "", "[0]", "[true]\n", "true"},
        {"jsonl", "", ".", " \"\\u00e9\" \n", "\xc3\xa9"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct columns columns = {.format = format_named(cases[i][0])};
        struct field field;
        assert_ok(columns_add(&columns, cases[i][2], bytes_of_string(cases[i][1])));
        cr_assert_eq(columns.count, 1);
        assert_ok(columns_pick(&columns, text_with_slack(cases[i][3]), &field));
        assert_bytes(value_of(&field), bytes_of_string(cases[i][4]));
        columns_free(&columns);
    }
    cr_assert(!columns_are_named("1:n,22") && columns_are_named("1,\"2\""));
}

Test(format_fields, a_bad_column_is_explained)
{
    static const char *const cases[][4] = {
        /* format, header, columns, words */
        {"csv", "id,\"a b\"\n", "name", "no column 'name'; the header has 'id', 'a b'"},
        {"csv", "id,b\n", "3", "no column '3'"},
        {"csv", "id;name\n", "name", "try -t ';'"},
        {"csv", "\"a,b\"\tname\n", "name", "a tab"},
        {"lines", "id,name\n", "name", "try --format csv"},
        {"lines", "{\"id\":1,\"name\":2}\n", "name", "try --format jsonl"},
        {"lines", "\"id\"\t\"name\"\n", "name", "fields are quoted"},
        {"csv", "Sales in May,,\n", "name", "--skip-lines 1"},
        {"csv", "name,id,name\n", "name", "column 1 or 3"},
        {"csv", "Name,NAME\n", "name", "ambiguous"},
        {"csv", "", "name", "no header"},
        {"csv", "", "0", "numbered from 1"},
        {"csv", "", "1,", "missing from the list"},
        {"csv", "a\n", "\"a", "double quotes"},
        {"csv", "", "1:x", "unknown flag 'x'"},
        {"csv", "", "1:ng", "options '-gn' are incompatible"},
        {"fixed:10", "", "1", "OFFSET+LENGTH"},
        {"fixed:10", "", "5+6", "does not fit"},
        {"jsonl", "", "1", "no column numbers"},
        {"jsonl", "", "a..b", "a JSON path looks like"},
        {"jsonl", "", "a[x]", "a JSON path looks like"},
        {"jsonl", "", "a.", "a JSON path looks like"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct format format = format_named(cases[i][0]);
        struct key_options options = {.by = cases[i][2], .header = bytes_of_string(cases[i][1])};
        struct key_spec *spec;
        cr_assert_neq(key_spec_open(&format, &options, &spec), FARO_OK, "%s", cases[i][2]);
        cr_assert(strstr(message_get(), cases[i][3]), "%s", message_get());
    }
}

Test(format_fields, wide_headers_and_long_lists_have_limits)
{
    char header[4001] = "";
    for (size_t at = 0; at < sizeof header - 1; at += 2)
        memcpy(header + at, "1,", 3);
    struct columns columns = {.format = format_named("csv")};
    assert_fails(columns_add(&columns, "x", bytes_of_string(header)), FARO_E_INPUT, " more");
    columns_free(&columns);
    assert_fails(columns_add(&columns, header, LITERAL("")), FARO_E_LIMIT, "64 columns");
    columns_free(&columns);
    columns.input_is_empty = true;
    assert_ok(columns_add(&columns, "x", LITERAL("")));
    columns_free(&columns);
}
