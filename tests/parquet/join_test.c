/* Joins with a side of Parquet; join.py has the model. */
#include "support/support.h"

SANDBOX_SUITE(parquet_join);

static void run_case(const char *name)
{
    require_python_packages();
    assert_shell("\"$FARO_PYTHON\" \"$FARO_SOURCE/tests/parquet/join.py\" %s%s", name,
                 settings_as_arguments());
}

Test(parquet_join, keys_of_all_types)
{
    run_case("key_types");
}

Test(parquet_join, one_side_is_csv)
{
    run_case("with_csv");
}

Test(parquet_join, odd_sides)
{
    run_case("small_files");
    write_text("days.csv", "day,event\n2024-02-29T00:00:00Z,leap\n");
    assert_prints("id,day,ok,event\n1,2024-02-29,true,leap\n",
                  "faro join --by day a.parquet days.csv");
    assert_prints("id,day,ok\n1,2024-02-29,true\n2,2024-03-01,false\n",
                  "faro join --by id --how full --sorted a.parquet none.parquet");
    assert_prints("id,day,ok\n1,2024-02-29,true\n2,2024-03-01,false\n",
                  ": >empty.csv && faro join --by id --how right --sorted empty.csv a.parquet");

    assert_refused("numbers in a.parquet and points in time in a.parquet",
                   "faro join --by id --right-by day a.parquet a.parquet");
    assert_refused("name it with --by", "faro join a.parquet a.parquet");
    write_text("b.jsonl", "{\"id\":2}\n");
    assert_refused("--how semi", "faro join --by id a.parquet b.jsonl");
    assert_prints("id,day,ok\n2,2024-03-01,false\n",
                  "faro join --by id --how semi a.parquet b.jsonl");
    write_text("latin.csv", "id,name\n1,Zo\xeb\n");
    assert_refused("--encoding", "faro join --by id a.parquet latin.csv");
    assert_prints("id,day,ok,name\n1,2024-02-29,true,Zo\xc3\xab\n",
                  "faro join --by id --encoding latin1 a.parquet latin.csv");
    write_text("half.csv", "id\n1.5\n");
    assert_refused("half.csv:2: the key '1.5' does not fit",
                   "faro join --by id --how full a.parquet half.csv");
    assert_prints("id,day,ok\n1.5,,\n", "faro join --by id --how left half.csv a.parquet");
}
