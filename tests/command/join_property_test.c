/* faro join against SQLite: every type and strategy, in memory and with forced spills. */
#include <sqlite3.h>
#include <stdio.h>

#include "support/support.h"

SANDBOX_SUITE(join_property);

static const char *const hows[] = {"inner", "left", "right", "full", "semi", "anti"};
static const char *const strategies[] = {"auto", "broadcast", "hash", "merge"};

/* How to draw one side's rows, each with the key columns a and b, and a value. */
struct side {
    unsigned rows;
    unsigned first_key, keys;
    unsigned hot_rows;  /* about so many have the key "hot" */
    unsigned pad_bytes; /* the most by which a value is lengthened */
};

static void run_sql(sqlite3 *db, const char *sql)
{
    cr_assert(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK, "%s", sqlite3_errmsg(db));
}

/* The sides hold their keys in different places: l.csv has v,a,b and r.csv has b,w,a. */
static void make_side(sqlite3 *db, char name, const struct side *side, uint64_t *seed)
{
    char *path = sqlite3_mprintf("%c.csv", name);
    FILE *file = fopen(path, "w");

    cr_assert(file);
    fputs(name == 'l' ? "v,a,b\n" : "b,w,a\n", file);
    for (unsigned i = 0; i < side->rows; i++) {
        unsigned key = side->first_key + random_below(seed, side->keys);
        bool hot = random_below(seed, side->rows) < side->hot_rows;
        char a[32] = "hot", b[32] = "";

        /* Key 0 is empty. The columns' boundary moves, and keys are of many lengths. */
        if (!hot) {
            snprintf(a, sizeof a, "%.*u", key / 3 % 4 * 6, key / 3);
            snprintf(b, sizeof b, "%.*s", key % 3, "00");
        }
        char *value =
            sqlite3_mprintf("%c%u%*s", name, i, (int)random_below(seed, side->pad_bytes + 1), "");
        char *sql = sqlite3_mprintf("insert into %c values (%Q, %Q, %Q)", name, a, b, value);
        run_sql(db, sql);
        if (name == 'l')
            fprintf(file, "%s,%s,%s\n", value, a, b);
        else
            fprintf(file, "%s,%s,%s\n", b, value, a);
        sqlite3_free(sql);
        sqlite3_free(value);
    }
    cr_assert(fclose(file) == 0);
    sqlite3_free(path);
}

static int print_row(void *file, int count, char **values, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        fprintf(file, "%s%c", values[i] ? values[i] : "", i + 1 < count ? ',' : '\n');
    return 0;
}

/* Writes what --sorted should print to a file named `how`, and its sorted lines to `how`.set. */
static void expect(sqlite3 *db, const char *how)
{
    bool anti = strcmp(how, "anti") == 0, filters = anti || strcmp(how, "semi") == 0;
    char *sql = filters ? sqlite3_mprintf("select v, a, b from l where %s exists (select 1 from r "
                                          "where r.a = l.a and r.b = l.b) order by a, b, rowid",
                                          anti ? "not" : "")
                        : sqlite3_mprintf("select v, a, b, w from l %s join r using (a, b) "
                                          "order by a, b, l.rowid, r.rowid",
                                          how);
    FILE *file = fopen(how, "w");

    cr_assert(file);
    fputs(filters ? "v,a,b\n" : "v,a,b,w\n", file);
    cr_assert(sqlite3_exec(db, sql, print_row, file, NULL) == SQLITE_OK, "%s", sqlite3_errmsg(db));
    cr_assert(fclose(file) == 0);
    sqlite3_free(sql);
    assert_shell("sort %s > %s.set", how, how);
}

static void make_case(struct side left, struct side right, uint64_t seed)
{
    sqlite3 *db;

    cr_assert(sqlite3_open(":memory:", &db) == SQLITE_OK);
    run_sql(db, "create table l (a text, b text, v text); create index lk on l (a, b);"
                "create table r (a text, b text, w text); create index rk on r (a, b); begin");
    make_side(db, 'l', &left, &seed);
    make_side(db, 'r', &right, &seed);
    run_sql(db, "commit");
    for (size_t i = 0; i < COUNT_OF(hows); i++)
        expect(db, hows[i]);
    sqlite3_close(db);
}

static void check(const char *how, const char *strategy, bool sorted, const char *flags,
                  const char *operands)
{
    if (sorted)
        assert_shell("faro join --by a,b --how %s --strategy %s --sorted %s %s | cmp - %s", how,
                     strategy, flags, operands, how);
    else
        assert_shell("faro join --by a,b --how %s --strategy %s %s %s | sort | cmp - %s.set", how,
                     strategy, flags, operands, how);
}

/*
 * Every type by every strategy, in memory and out of it. The settings and --sorted take turns. A
 * sanitizer has time for a third of the pairs.
 */
static void check_all(const char *operands)
{
    size_t count, turn = 0;
    const struct setting *all = settings(&count);

    for (size_t how = 0; how < COUNT_OF(hows); how++) {
        for (size_t strategy = 0; strategy < COUNT_OF(strategies); strategy++) {
            if (sanitized() && (how + strategy) % 3)
                continue;
            bool sorted = (how + strategy) % 2;
            check(hows[how], strategies[strategy], sorted, "", operands);
            if (strcmp(strategies[strategy], "broadcast") == 0)
                continue;
            while (!all[++turn % count].spills)
                continue;
            check(hows[how], strategies[strategy], !sorted, all[turn % count].flags, operands);
        }
    }
    assert_prints("", "ls -A tmp");
}

Test(join_property, duplicates_with_a_smaller_right)
{
    make_case((struct side){9000, 0, 6000, 0, 40}, (struct side){5000, 0, 9000, 0, 40}, 1);
    check_all("l.csv r.csv");
}

Test(join_property, duplicates_with_a_smaller_left)
{
    make_case((struct side){2000, 900, 1500, 0, 300}, (struct side){4000, 0, 2000, 0, 300}, 2);
    check_all("l.csv r.csv");
}

Test(join_property, empty_sides)
{
    struct side some = {3000, 0, 500, 0, 20}, none = {0};

    make_case(some, none, 3);
    check_all("l.csv r.csv");
    make_case(none, some, 4);
    check_all("l.csv r.csv");
    make_case(none, none, 5);
    for (size_t strategy = 0; strategy < COUNT_OF(strategies); strategy++)
        check("full", strategies[strategy], false, "", "l.csv r.csv");
}

Test(join_property, a_hot_key_on_either_side)
{
    struct side hot = {12000, 0, 3000, 6000, 30}, mild = {3000, 0, 3000, 3, 30};

    make_case(hot, mild, 6);
    check_all("l.csv r.csv");
    make_case(mild, hot, 7);
    check_all("l.csv r.csv");
}

Test(join_property, a_hot_key_without_a_match)
{
    make_case((struct side){9000, 0, 100, 0, 60}, (struct side){8000, 50, 100, 7900, 30}, 8);
    check_all("l.csv r.csv");
}

Test(join_property, one_key_larger_than_memory_on_both_sides)
{
    make_case((struct side){24, 0, 6, 16, 40000}, (struct side){24, 2, 6, 16, 40000}, 9);
    assert_shell("for f in l r; do test $(grep hot $f.csv | wc -c) -gt 262144 || exit; done");
    for (size_t how = 0; how < COUNT_OF(hows); how++) {
        check(hows[how], "merge", true, "-S 256K", "l.csv r.csv");
        check(hows[how], "auto", false, "-S 256K --stats stats.json", "l.csv r.csv");
        if (strcmp(hows[how], "full") == 0)
            assert_shell("grep -E '[1-9][0-9]* keys were joined block by block' stats.json");
    }

    /* A filter keeps only the right's keys, so it takes many rows to fill the memory. */
    assert_shell("seq 30000 | sed 's/.*/hot/' > hot; (cat hot; echo cold) > many");
    assert_shell("faro join --how semi -S 256K --stats stats.json many hot | cmp - hot");
    assert_shell("grep -E '[1-9][0-9]* keys were joined block by block' stats.json");
    assert_prints("cold\n", "faro join --how anti -S 256K many hot");
}

Test(join_property, pipes_and_compressed_files)
{
    make_case((struct side){6000, 0, 5000, 0, 40}, (struct side){4000, 0, 5000, 0, 40}, 10);
    assert_shell("gzip -1k l.csv");
    check_all("--format csv l.csv.gz <(cat r.csv)");
}

Test(join_property, every_setting_and_many_workers)
{
    size_t count;
    const struct setting *all = settings(&count);

    make_case((struct side){15000, 0, 20000, 0, 80}, (struct side){15000, 0, 20000, 0, 80}, 11);
    for (size_t i = 0; i < count; i++) {
        check("full", "hash", false, all[i].flags, "--stats stats.json l.csv r.csv");
        cr_assert_eq(stats_number("stats.json", "spill_bytes") > 0, all[i].spills);
        cr_assert_eq(stats_number("stats.json", "records_in"), 30000);
        check("full", "merge", true, all[i].flags, "l.csv r.csv");
    }
    for (size_t strategy = 0; strategy < COUNT_OF(strategies); strategy++)
        check("full", strategies[strategy], strategy % 2, "-S 8M --parallel 5", "l.csv r.csv");
}

Test(join_property, datasets_partitioned_alike)
{
    make_case((struct side){6000, 0, 4000, 2000, 40}, (struct side){4000, 0, 5000, 2, 40}, 12);
    assert_shell("for f in l r; do faro partition -n 37 --by a,b -o $f $f.csv || exit; done");
    for (size_t how = 0; how < COUNT_OF(hows); how++) {
        check(hows[how], "auto", false, "-S 256K --stats stats.json", "l r");
        assert_shell("grep 'partitioned alike' stats.json");
        check(hows[how], "auto", true, "", "l r");
    }
    assert_shell("faro join --by a,b --explain l r | grep 'shuffle.*no: both datasets'");
}

Test(join_property, datasets_partitioned_otherwise)
{
    static const char *const ways[] = {"-n 9 --by a,b", "-n 8 --by b,a", "-n 8 --by a,w",
                                       "-n 8 --partitioner round-robin"};

    make_case((struct side){2000, 0, 900, 0, 9}, (struct side){2000, 0, 900, 0, 9}, 13);
    assert_shell("faro partition -n 8 --by a,b -o l l.csv");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_shell("faro partition %s --force -o r r.csv", ways[i]);
        check("full", "auto", false, "-S 256K", "l r");
        assert_shell("faro join --by a,b --explain l r | grep 'not partitioned'");
    }
}
