/* faro reduce against SQLite, on random tables, in each text format and on every setting. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/support.h"

SANDBOX_SUITE(reduce_model);

#define AGGREGATES "--sum amount --count --min amount --max note:s --max amount --min note:s"

/* How SQLite writes the rows of the input, and those that faro should print. */
struct dialect {
    const char *file, *header, *row, *result_header, *result_row;
};

#define MONEY(cents) "iif(" cents " IS NULL, NULL, printf('%.2f', " cents " / 100.0))"
#define CSV(text)                                                                                  \
    "iif(" text " GLOB '*[,\"]*', '\"' || replace(" text ", '\"', '\"\"') || '\"', " text ")"
#define RESULT_NAMES(gap)                                                                          \
    "name" gap "shard" gap "sum_amount" gap "count" gap "min_amount" gap "max_note" gap            \
    "max_amount" gap "min_note\n"

static const struct dialect tsv = {
    "in.tsv", "note\tshard\tamount\tname\n",
    "printf('%s\t%s\t%s\t%s', note, shard, " MONEY("cents") ", name)", RESULT_NAMES("\t"),
    "printf('%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s', name, shard, total, n, low, last, high, first)"};

static const struct dialect csv = {
    "in.csv", "note,shard,amount,name\r\n",
    "printf('%s,\"%s\",%s,%s\r', " CSV("note") ", shard, " MONEY("cents") ", " CSV("name") ")",
    RESULT_NAMES(","),
    "printf('%s,%s,%s,%s,%s,%s,%s,%s', " CSV("name") ", shard, total, n, low, " CSV(
        "last") ", high, " CSV("first") ")"};

static const struct dialect jsonl = {
    "in.jsonl", "",
    "json_object('note', note, 'shard', shard, 'amount', json(" MONEY("cents") "), 'name', name)",
    "",
    "json_object('name', name, 'shard', shard, 'sum_amount', json(total), 'count', n,"
    " 'min_amount', json(low), 'max_note', last, 'max_amount', json(high), 'min_note', first)"};

static sqlite3 *database;

static sqlite3_stmt *prepare(const char *sql)
{
    sqlite3_stmt *statement;
    cr_assert(sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK, "%s: %s", sql,
              sqlite3_errmsg(database));
    return statement;
}

/* Equal ids give equal texts, from empty to some tens of bytes. */
static void bind_text(sqlite3_stmt *insert, int column, uint64_t id)
{
    static const char *const pieces[] = {"a", "b",  "Z",        ",",      "\"",
                                         " ", "\\", "\xc3\xa9", "0123456"};
    char text[128] = "", *end = text;
    for (size_t count = random_below(&id, 14); count; count--)
        end = stpcpy(end, pieces[random_below(&id, COUNT_OF(pieces))]);
    sqlite3_bind_text(insert, column, text, -1, SQLITE_TRANSIENT);
}

/* Rows draw on `names` keys, but for a middle stretch on very few, as the combiner must adapt. */
static void fill_table(uint64_t seed, size_t rows, size_t names)
{
    cr_assert(sqlite3_open(":memory:", &database) == SQLITE_OK);
    cr_assert(
        sqlite3_exec(database,
                     "CREATE TABLE t (name, shard, cents, note);"
                     "CREATE VIEW groups AS SELECT name, shard, count(*) AS n, avg(cents) AS mean,"
                     " max(nullif(note, '')) AS last, min(nullif(note, '')) AS first," //
                     MONEY("sum(cents)") " AS total,"                                  //
                     MONEY("min(cents)") " AS low,"                                    //
                     MONEY("max(cents)") " AS high FROM t GROUP BY 1, 2 ORDER BY 1, 2;"
                                         "BEGIN",
                     NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_stmt *insert = prepare("INSERT INTO t VALUES (?, ?, ?, ?)");
    for (size_t i = 0; i < rows; i++) {
        bind_text(insert, 1, random_below(&seed, i * 5 / rows == 2 ? 3 : names));
        sqlite3_bind_int(insert, 2, random_below(&seed, 3));
        if (random_below(&seed, 4))
            sqlite3_bind_int(insert, 3, (int)random_below(&seed, 2000000) - 1000000);
        if (random_below(&seed, 4))
            bind_text(insert, 4, random_next(&seed));
        if (sqlite3_step(insert) != SQLITE_DONE)
            cr_assert_fail("%s", sqlite3_errmsg(database));
        sqlite3_reset(insert);
        sqlite3_clear_bindings(insert);
    }
    sqlite3_finalize(insert);
}

static void export(const char *path, const char *header, const char *row, const char *source)
{
    char *sql = sqlite3_mprintf("SELECT %s FROM %s", row, source);
    sqlite3_stmt *select = prepare(sql);
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fputs(header, file);
    while (sqlite3_step(select) == SQLITE_ROW)
        fprintf(file, "%s\n", sqlite3_column_text(select, 0));
    cr_assert(sqlite3_finalize(select) == SQLITE_OK && fclose(file) == 0);
    sqlite3_free(sql);
}

static void export_case(const struct dialect *dialect)
{
    export(dialect->file, dialect->header, dialect->row, "t");
    export("expected", dialect->result_header, dialect->result_row, "groups");
    assert_shell("sort expected > expected.any");
}

static void check_every_setting(const struct dialect *dialect, bool spills)
{
    size_t count;
    const struct setting *all = settings(&count);

    export_case(dialect);
    for (size_t i = 0; i < count; i++) {
        assert_shell("faro reduce %s --by name,shard " AGGREGATES " --stats stats.json %s %s",
                     all[i].flags, dialect->file,
                     i % 3 ? "--sorted | cmp - expected" : "| sort | cmp - expected.any");
        if (spills)
            cr_assert((stats_number("stats.json", "spills") > 0) == all[i].spills, "%s",
                      all[i].flags);
    }
}

Test(reduce_model, agrees_in_every_format_and_setting)
{
    static const struct {
        size_t rows, names;
    } shapes[] = {{0, 1}, {1, 1}, {3000, 5}, {12000, 700}, {30000, 1000000000}};
    const struct dialect *dialects[] = {&tsv, &csv, &jsonl};

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        fill_table(i + 1, shapes[i].rows, shapes[i].names);
        for (size_t j = 0; j < COUNT_OF(dialects); j++)
            if (!sanitized() || j == i % COUNT_OF(dialects))
                check_every_setting(dialects[j], shapes[i].names > shapes[i].rows + 1);
        sqlite3_close(database);
    }
}

Test(reduce_model, agrees_in_place_with_partitions_small_skewed_and_beyond_memory)
{
    static const char *const partitionings[] = {"-n 200", "-n 1", "-n 3 --codec zstd",
                                                "-n 7 --partitioner range", "-n 9 --files"};
    size_t count;
    const struct setting *all = settings(&count);

    fill_table(7, 30000, 20000);
    export_case(&csv);
    for (size_t i = 0; i < COUNT_OF(partitionings); i += case_stride()) {
        assert_shell("rm -rf set; faro partition %s --by name,shard -o set in.csv",
                     partitionings[i]);
        for (size_t j = 0; j < count; j++)
            assert_shell("faro reduce %s --by name,shard " AGGREGATES " --stats stats.json set |"
                         " sort | cmp - expected.any && grep -q 'already partitioned' stats.json",
                         all[j].flags);
    }
    assert_shell("faro reduce --by name,shard " AGGREGATES " --sorted set | cmp - expected");
    sqlite3_close(database);
}

Test(reduce_model, agrees_on_means_totals_and_distinct_keys)
{
    size_t count;
    const struct setting *all = settings(&count);

    fill_table(11, 30000, 6000);
    export(tsv.file, tsv.header, tsv.row, "t");
    export("means", "", "iif(mean IS NULL, '', printf('%.9f', mean / 100))", "groups");
    export("total", "count\tsum_amount\n", "count(*) || '\t' || " MONEY("sum(cents)"), "t");
    export("counts", "name\tcount\n", "name || '\t' || count(*)", "t GROUP BY name ORDER BY name");
    export("names", "name\n", "DISTINCT name", "t ORDER BY name DESC");
    assert_shell("faro reduce --by name,shard --mean amount --sorted in.tsv > means.first &&"
                 " tail -n +2 means.first | cut -f 3 | paste - means | awk -F '\\t' '"
                 " ($1 == \"\") != ($2 == \"\") || ($1 - $2) ^ 2 > 1e-16 { exit 1 }'");
    for (size_t i = 0; i < count; i++)
        assert_shell("set -e; reduce() { faro reduce %s --sorted \"$@\" < in.tsv; };"
                     "reduce --by name,shard --mean amount | cmp - means.first;"
                     "reduce --count --sum amount | cmp - total;"
                     "reduce --by name --count | cmp - counts;"
                     "reduce --by name:r | cmp - names;"
                     "reduce | cmp - <(sort -u in.tsv)",
                     all[i].flags);
    sqlite3_close(database);
}
