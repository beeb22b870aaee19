/* The keys of --by: their order, and the encoding and hash that are kept for good. */
#include <locale.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/ascii.h"
#include "format/fixture.h"
#include "key/collate.h"
#include "support/locales.h"

static struct key_buffer buffer = {.budget = &roomy_budget};

static struct bytes key_of(const struct key_spec *spec, struct bytes record)
{
    struct bytes key;
    assert_ok(key_of_record(spec, with_slack(record), &buffer, &key));
    return with_slack(key);
}

static uint32_t partition_of(const struct key_spec *spec, struct bytes record, uint32_t count)
{
    uint32_t at[] = {0, record.size}, partition, done;
    struct records one = {.values = with_slack(record).data, .value_at = at, .count = 1};
    assert_ok(key_partition(spec, &one, count, &buffer, &partition, &done));
    cr_assert_eq(done, 1);
    return partition;
}

/* Also checks that neither key is a prefix of the other, and that equal keys hash alike. */
static int compare(const struct key_spec *spec, struct bytes a, struct bytes b)
{
    struct bytes x = key_of(spec, a), y = key_of(spec, b);
    int sign = memcmp(x.data, y.data, MIN(x.size, y.size));
    if (!sign)
        cr_assert(x.size == y.size && partition_of(spec, a, 99991) == partition_of(spec, b, 99991),
                  "%s and %s", quoted_text(a).text, quoted_text(b).text);
    return (sign > 0) - (sign < 0);
}

/* `chain` is records in ascending order, with '<' or '=' between them. */
static void check_chain(const char *format, const char *by, const char *chain, int direction)
{
    struct key_spec *spec = spec_for(format, by, "");
    struct bytes records[64];
    int ranks[64], rank = 0;
    size_t count = 0;
    char *copy = strdup(chain);
    for (size_t at = 0, size; at <= strlen(chain); at += size + 1) {
        size = strcspn(chain + at, "<=");
        copy[at + size] = '\n';
        records[count] = (struct bytes){(uint8_t *)copy + at, size + 1};
        ranks[count++] = rank;
        rank += chain[at + size] == '<';
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = i; j < count; j++)
            cr_assert_eq(compare(spec, records[i], records[j]),
                         ranks[i] < ranks[j] ? -direction : 0, "%s and %s",
                         quoted_text(records[i]).text, quoted_text(records[j]).text);
    free(copy);
    key_spec_close(spec);
}

Test(key_spec, numbers_are_exact)
{
    const char *chain =
        "= =\"\"<-1e400<-1000000000000000001<-1e18<-999999999999999999<-128<-127.5<-1<-.011<-.01<"
        "-1e-400<0=-0=+0.0=0e9<1e-400<9.9e-19<1e-18=0.000000000000000001<1.1e-18<0.1=1E-1<0.1001<"
        "0.11<1=1.= 01.00 =\"1\"<127<127.01<128<99999999<100000000=1e8<9999999999999999<1e16<"
        "999999999999999999.9<1e18<100000000000000000000000<100000000000000000000001<1e400";
    check_chain("csv", "1:n", chain, 1);
    check_chain("csv", "1:nr", chain, -1);

    struct key_spec *spec = spec_for("lines", "1:n", "");
    const char *const texts[] = {"-\n",   ".\n",   "1e\n",  "1,5\n", "0x10\n",
                                 "NaN\n", "1 2\n", "--1\n", "1:\n",  "1e9999999999999999\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct bytes key;
        assert_fails(key_of_record(spec, text_with_slack(texts[i]), &buffer, &key), FARO_E_INPUT,
                     "is not a number");
    }
    key_spec_close(spec);
}

Test(key_spec, random_numbers_order_as_their_values)
{
    struct key_spec *spec = spec_for("lines", "1:n", "");
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char texts[2][48];
        for (int i = 0; i < 2; i++) {
            uint8_t *at = (uint8_t *)texts[i];
            at += random_pieces(&seed, "|-", 1, at);
            at += random_pieces(&seed, "0|0|1|9|57", 1 + random_below(&seed, 4), at);
            at += random_pieces(&seed, "|.", 1, at);
            at += random_pieces(&seed, "0|0|1|9|57", random_below(&seed, 4), at);
            at += random_pieces(&seed, "||e1|e-1|e12|e-17|e-20", 1, at);
            memcpy(at, "\n", 2);
        }
        double a = strtod(texts[0], NULL), b = strtod(texts[1], NULL);
        cr_assert_eq(compare(spec, bytes_of_string(texts[0]), bytes_of_string(texts[1])),
                     (a > b) - (a < b), "%s%s", texts[0], texts[1]);
    }
    key_spec_close(spec);
}

Test(key_spec, columns_and_flags)
{
    check_chain("csv", "2,1:nr", "10,a=10,\"a\"\r<9,a<,a<99,a b", 1);
    check_chain("csv", "1:bf", "  a=A<_", 1);
    check_chain("lines", "1:V,2:h", "chr2\t9M<chr10\t2000K<chr010\t1M=chr10\t1.0M<chrX\t0", 1);
    check_chain("lines", "1:M", "x=<jan= JANUARY<Dec", 1);
    check_chain("lines", NULL, "a=a\r<a\tb", 1);
    check_chain("fixed:4", "1+2:r", "zab=aab<aba", -1);
}

Test(key_spec, general_numbers_ignore_the_programs_locale)
{
    require_locales();
    cr_assert(setlocale(LC_ALL, "de_DE.UTF-8"));
    check_chain("lines", "1:g", "1=1,75<1.25<1.5<2", 1);
}

Test(key_spec, json_types_have_an_order)
{
    const char *chain = "{}=7={\"b\":{\"a\":1}}<{\"a\":null}<{\"a\":false}<{\"a\":true}<{\"a\":-1}<"
                        "{\"a\":9}<{\"a\":10}={\"a\":1.0e1}<{\"a\":\"\"}<{\"a\":\"10\"}<"
                        "{\"a\":\"a\"}={\"a\":\"\\u0061\"}<{\"a\":[]}<{\"a\":{}}";
    check_chain("jsonl", "a", chain, 1);
    check_chain("jsonl", "a:r", chain, -1);
    check_chain("jsonl", "[0]:n", "[]<[null]<[\"\"]<[9]=[\"9.0\"]<[\"10\"]", 1);
    check_chain("jsonl", "[0]:V", "[]<[null]<[1.9]=[\"1.9\"]<[\"1.10\"]", 1);
    check_chain("jsonl", "[0]:f", "[true]<[1e1]=[10]<[\"a\"]=[\"A\"]", 1);
}

Test(key_spec, json_can_match_other_formats)
{
    struct format jsonl = format_named("jsonl");
    struct key_options options = {.by = "a,b:n,c", .json_as_text = true};
    struct key_spec *json, *csv = spec_for("csv", "3,2:n,1", "");
    assert_ok(key_spec_open(&jsonl, &options, &json));
    cr_assert_str_eq(key_spec_description(json), key_spec_description(csv));
    struct bytes key = key_of(json, LITERAL("{\"a\":1.50,\"b\":\"2\",\"c\":null}\n"));
    assert_bytes(key, key_of(csv, LITERAL(",2.0,1.50\n")));
    key_spec_close(json);
    key_spec_close(csv);
}

Test(key_spec, text_orders_as_bytes_and_decodes)
{
    struct key_spec *spec = spec_for("lines", "1,2", "");
    uint64_t seed = 1;
    for (int round = 0; round < 10000; round++) {
        uint8_t rows[2][80], spare[160];
        struct bytes values[2], records[2];
        for (int i = 0; i < 2; i++) {
            size_t size = random_pieces(&seed, "@|\1|\2|\xff|abcdefghijklmno",
                                        random_below(&seed, 5), rows[i]);
            memcpy(rows[i] + size, "\tz\n", 4);
            values[i] = (struct bytes){rows[i], size};
            records[i] = (struct bytes){rows[i], size + 3};
        }
        int sign = bytes_compare(values[0], values[1]);
        cr_assert_eq(compare(spec, records[0], records[1]), (sign > 0) - (sign < 0));
        struct bytes key = key_of(spec, records[0]);
        const uint8_t *at = key.data, *end = at + key.size;
        cr_assert(bytes_equal(key_decode_text(&at, end, spare), values[0]));
        cr_assert(bytes_equal(key_decode_text(&at, end, spare), LITERAL("z")) && at == end);
    }
    key_spec_close(spec);
}

Test(key_spec, encodings_never_change)
{
    const struct {
        const char *format, *by, *record;
        struct bytes key;
    } cases[] = {
        {"lines", "1,2:n", "chr1\t240000000\n", LITERAL("chr1\0\x85\x1c\x9c\x38\0")},
        {"lines", "1:r", "a\1\n", LITERAL("\x9e\xfe\xfd\xff")},
        {"lines", "1:n,2:n,3:n", "\t0\t-1.255\n", LITERAL("\x02\x80\x7d\xfc\xcc\x9b")},
        {"lines", "1:n", "1e20\n", LITERAL("\x8a\x80\0\0\0\0\0\0\x15\x14")},
        {"lines", "1:g,2:h,3:M", "3\t2K\tfeb\n", LITERAL("\x05\x80\x02\xc0\x81\x82\x04\x02")},
        {"lines", "1:V", "A7.a\n", LITERAL("\x04\x0b\x02\x07\x02\x6d\x25\x01\x01")},
        {"jsonl", "a,b,c,d", "{\"b\":true,\"c\":1,\"d\":\"x\"}\n", LITERAL("\0\3\x82\2\xf5x\0")},
        {"fixed:4", "1+2", "a\1bc", LITERAL("\1b")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct key_spec *spec = spec_for(cases[i].format, cases[i].by, "");
        struct bytes key = key_of(spec, bytes_of_string(cases[i].record));
        assert_bytes(key, cases[i].key);
        key_spec_close(spec);
    }
}

Test(key_spec, the_hash_is_as_documented)
{
    static const char *const cases[][5] = {
        /* format, columns, record, then what is hashed for each column */
        {"lines", NULL, "a\tb\r\n", "a\tb"},
        {"csv", "2:r", "x,\"a\"\"b\"\r\n", "a\"b"},
        {"csv", "2,1", "x,\n", "", "x"},
        {"csv", "1:f,2:R", "abc,d\n", "ABC", "d"},
        {"csv", "1:n,2:n", "+01.50e3,-.0250\n", "1500", "-0.025"},
        {"csv", "1:n,2:n", "-0.0,12.5e40\n", "0", "125e39"},
        {"csv", "1:n,2:n", " ,1e-40\n", "", "1e-40"},
        {"csv", "1:M", "March\n", "\3"},
        {"jsonl", "a,b", "{\"a\":\"\\u0041\",\"b\":17.0}\n", "A", "17"},
        {"jsonl", "a,b", "{\"a\":null,\"b\":true}\n", "", "true"},
        {"fixed:4", "1+2", "abcd", "bc"},
    };
    static const uint32_t counts[] = {1, 2, 3, 200, 20000, 16777215, 16777216};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct key_spec *spec = spec_for(cases[i][0], cases[i][1], "");
        uint64_t hash = XXH3_64bits(cases[i][3], strlen(cases[i][3]));
        if (cases[i][4])
            hash = XXH3_64bits_withSeed(cases[i][4], strlen(cases[i][4]), hash);
        for (size_t j = 0; j < COUNT_OF(counts); j++)
            cr_assert_eq(partition_of(spec, bytes_of_string(cases[i][2]), counts[j]),
                         hash % counts[j], "%s", cases[i][2]);
        key_spec_close(spec);
    }
}

Test(key_spec, specs_describe_themselves)
{
    static const char *const cases[][5] = {
        /* format, header, columns, description, canonical columns */
        {"csv", "a,b,c\n", "C,1:rn", "text,text:nr", "3,1:nr"},
        {"csv", "", NULL, "record", ""},
        {"jsonl", "", ".\"a\".0.\"b.\"\"\":b,.", "json:b,json", "a[0].\"b.\"\"\":b,."},
        {"fixed:100", "", "0+10,10+2:f", "bytes10,text:f", "0+10,10+2:f"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct key_spec *spec = spec_for(cases[i][0], cases[i][2], cases[i][1]);
        cr_assert_str_eq(key_spec_description(spec), cases[i][3]);
        cr_assert_str_eq(key_spec_by(spec), cases[i][4]);
        key_spec_close(spec);
    }
}
