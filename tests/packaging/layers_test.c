/* tools/check-layers.sh, on a made-up tree that is sound until a test spoils it. */
#include "support/support.h"

SANDBOX_SUITE(layers);

#define CHECK "\"$FARO_SOURCE\"/tools/check-layers.sh \"$PWD\""

static void assert_refused_after(const char *change, const char *complaint)
{
    assert_shell("rm -rf src tools; mkdir -p src/base src/io tools/faro;"
                 "echo 'struct a {' > src/base/a.h; echo '#include \"base/a.h\"' > src/base/a.c;"
                 "echo '#include \"base/a.h\"' > src/base/b.h;"
                 "echo '#include \"base/b.h\"' > src/io/c.h; touch src/io/d.h;"
                 "echo 'struct a x = {0};' > tools/faro/e.h;"
                 "echo '#include \"e.h\"' > tools/faro/f.h;" CHECK);
    cr_assert_eq(shell("%s;" CHECK, change), 1, "%s", change);
    cr_assert(strstr(shell_err(), complaint), "%s\nsaid: %s", change, shell_err());
}

Test(layers, an_include_against_the_order_of_folders_is_refused)
{
    assert_refused_after("echo '#include \"io/d.h\"' >> src/base/a.c", "src/base may include only");
    assert_refused_after("mkdir src/extra", "src/extra/ has no place");
    assert_refused_after(
        "mkdir -p src/serve/fetch; echo '#include \"serve/push/a.h\"' > src/serve/fetch/b.c",
        "src/serve/fetch may include only");
    assert_refused_after("mkdir -p src/serve/extra", "src/serve/extra/ has no place");
}

Test(layers, a_circle_is_refused_even_through_a_source_file)
{
    assert_refused_after("echo '#include \"base/b.h\"' >> src/base/a.c", "in a circle");
    assert_refused_after("echo '#include \"f.h\"' > tools/faro/e.c", "in a circle");
}

Test(layers, a_second_struct_of_one_name_is_refused)
{
    assert_refused_after("echo 'static struct a {' > tools/faro/g.c",
                         "struct a is defined more than once: src/base/a.h tools/faro/g.c");
}
