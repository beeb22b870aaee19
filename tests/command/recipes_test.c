/* Runs the recipes of README.md and docs/commands.md: indented commands that start with faro. */
#include <stdio.h>

#include "support/support.h"

SANDBOX_SUITE(recipes);

/* Writes each recipe to recipes/NN, with its absolute paths moved into the sandbox. */
static void extract(const char *page)
{
    assert_shell(
        "rm -rf recipes; mkdir recipes; sed -E 's#([ ,])/([a-z])#\\1./\\2#g' \"$FARO_SOURCE/%s\" |"
        "awk '/^    faro / { to = sprintf(\"recipes/%%02d\", ++count) }"
        " !/^    (faro |    )/ { to = \"\" } to { print > to }'",
        page);
}

/* The files that the recipes name. The reducer passes on all but the header. */
static void write_inputs(void)
{
    assert_shell(
        "set -e; mkdir inputs; cd inputs; mkdir nvme0 nvme1;"
        "rows() { echo $1; seq 3000 | awk -v OFS=, \"{ print $2 }\"; };"
        "rows user_id,n '$1 %% 700, $1' > events.csv;"
        "rows customer_id,status,amount '$1 %% 9, $1 %% 2, $1' > orders.csv; bzip2 -k orders.csv;"
        "rows customer_id,age '$1, 30' > customers.csv;"
        "rows year,month '2020, $1 %% 3' > sales.csv;"
        "tail -n +2 events.csv | tr , '\\t' > reads.bed;"
        "seq -f '{\"text\":%%.0f}' 3000 | zstd | tee clean.jsonl.zst > crawl-1.jsonl.zst;"
        "echo 'exec tail -n +2' > reducer; chmod +x reducer");
}

/* In a new directory `w`, where `out` is a dataset unless the recipe is to write it. */
static void prepare(const char *recipe)
{
    assert_shell("rm -rf w; cp -r inputs w; grep -qe '-o out' %s ||"
                 "faro partition -n 20 --by user_id -o w/out w/events.csv",
                 recipe);
}

static void run_recipes_of(const char *page, unsigned least)
{
    extract(page);
    for (unsigned number = 1;; number++) {
        char recipe[32];
        sprintf(recipe, "recipes/%02u", number);
        if (shell("cat %s", recipe) != 0) {
            cr_assert_gt(number, least, "%s has lost recipes", page);
            return;
        }
        if (strstr(shell_out(), "node3"))
            continue; /* the pair for two hosts has a test of its own */
        if (strstr(shell_out(), ".parquet"))
            continue; /* so has Parquet, which needs pyarrow */
        prepare(recipe);
        assert_shell("cd w; cat ../%s; bash -e -o pipefail ../%s", recipe, recipe);
        cr_assert_str_empty(shell_err(), "%s, %s: %s", page, recipe, shell_err());
    }
}

Test(recipes, all_run_without_a_warning)
{
    write_inputs();
    run_recipes_of("README.md", 6);
    run_recipes_of("docs/commands.md", 12);
}

Test(recipes, those_for_parquet_run)
{
    require_python_packages();
    write_text("write.py", "import pyarrow.parquet\n"
                           "rows = pyarrow.table({'country': ['se', 'dk'], 'ts': [1, 2],\n"
                           "    'id': [3, 4], 'user': [{'name': 'Bo'}, None]})\n"
                           "for path in 'events.parquet', 'lake/events/a.parquet':\n"
                           "    pyarrow.parquet.write_table(rows, path)\n");
    assert_shell("mkdir -p lake/events && $FARO_PYTHON write.py");
    extract("README.md");
    assert_prints("country\ndk\nse\n", "grep -hF .parquet recipes/* | bash -e &&"
                                       "faro cat --select country sorted.parquet");
    extract("docs/commands.md");
    assert_prints("id,user.name\n3,Bo\n4,\n", "grep -hF .parquet recipes/* | bash -e");
}

Test(recipes, a_partition_is_read_from_a_server)
{
    write_inputs();
    extract("docs/commands.md");
    assert_shell("cd inputs; mkdir data; faro partition -n 20 --by user_id -o data/out events.csv;"
                 "exec 3< <(eval \"exec $(grep -h 'faro serve' ../recipes/* |"
                 "  sed 's/--listen [^ ]*/--listen 127.0.0.1:0/')\" 2>&1); server=$!;"
                 "trap 'kill $server' EXIT; address=$(grep -m1 -o '127.0.0.1:[0-9]*' <&3) &&"
                 "grep -he --connect ../recipes/* | sed \"s|node3:7337 .|$address $PWD|\" |"
                 "bash -o pipefail > got && test -s got &&"
                 "faro cat --no-header data/out -p 17 | cmp - got");
}

/* With a task for each partition, in a shell that has no pipefail of its own. */
#define RUN_TASKS "cd w; grep -l xargs ../recipes/* | xargs sed s/256M/1/ | sh"

Test(recipes, reducers_under_xargs_give_all_or_nothing)
{
    write_inputs();
    extract("docs/commands.md");
    prepare("/dev/null");
    assert_shell(RUN_TASKS " | sort | cmp - <(tail -n +2 events.csv | sort)");

    prepare("/dev/null");
    assert_shell("printf x | dd of=$(ls w/out/*.data | head -1) bs=1 seek=9000 conv=notrunc");
    cr_assert_neq(shell(RUN_TASKS), 0);
    cr_assert(strstr(shell_err(), "checksum"), "%s", shell_err());
    cr_assert_str_empty(shell_out());
}
