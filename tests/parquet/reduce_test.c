/* faro reduce on Parquet. reduce_checks.py has the models. */
#include "support/support.h"

SANDBOX_SUITE(parquet_reduce);

#define CHECKS "\"$FARO_PYTHON\" -B \"$FARO_SOURCE/tests/parquet/reduce_checks.py\""

static void check_on_every_setting(const char *check)
{
    char list[1000] = "", *end = list;
    size_t count;
    require_python_packages();
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i += case_stride())
        end = stpcpy(stpcpy(stpcpy(end, " '"), all[i].flags), "'");
    assert_shell(CHECKS " %s%s", check, list);
}

Test(parquet_reduce, takes_every_type_as_key_and_as_value)
{
    check_on_every_setting("every_type");
}

Test(parquet_reduce, adds_floats_alike_in_any_order)
{
    check_on_every_setting("floats");
}

Test(parquet_reduce, takes_structs_lists_and_whole_rows)
{
    check_on_every_setting("nested");
}

Test(parquet_reduce, agrees_with_duckdb)
{
    check_on_every_setting("against_duckdb");
}

Test(parquet_reduce, takes_rare_values_and_refuses_what_has_no_result)
{
    require_python_packages();
    assert_shell(CHECKS " samples");
    assert_prints(
        "3,99999999999999999999999999999999999999,1.2500000596046448,2,\"\",2,NaN,-Infinity,1\n",
        "faro reduce --count --sum big,half,flag --min note --count-distinct note"
        " --sum odd --min odd --median odd in.parquet | tail -n 1");
    assert_prints("{\"count\":0,\"sum_big\":null,\"first_k\":null,\"count_distinct_k\":0}\n",
                  "faro reduce --count --sum big --first k --count-distinct k"
                  " --output-format jsonl empty.parquet");
    assert_prints("k,count\n,1\na,2\n", "faro reduce --by k --count --sorted in.parquet");
    assert_refused("over 38 digits", "faro reduce --by k --sum big -o out.parquet in.parquet");
    assert_refused("'note' does not hold numbers",
                   "faro reduce --mean note -o out.parquet in.parquet");
    assert_refused("'pair.x' is a struct", "faro reduce --by pair.x -o out.parquet in.parquet");
    assert_shell("test ! -e out.parquet");
}
