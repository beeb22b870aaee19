/* Every fuzz target on its seeds, which include each input that ever found a fault. */
#include <glob.h>
#include <stdio.h>

#include "fuzz/fuzz.h"
#include "support/support.h"

SANDBOX_SUITE(fuzz);

Test(fuzz, seeds_are_replayed)
{
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        char pattern[PATH_MAX];
        glob_t seeds;
        snprintf(pattern, sizeof pattern, "%s/tests/fuzz/seeds/%s/*", getenv("FARO_SOURCE"),
                 target->name);
        cr_assert_eq(glob(pattern, 0, NULL, &seeds), 0, "%s has no seeds", target->name);
        for (size_t i = 0; i < seeds.gl_pathc; i++) {
            size_t size;
            uint8_t *seed = (uint8_t *)read_file(seeds.gl_pathv[i], &size);
            cr_assert_leq(size, FUZZ_INPUT_BYTES);
            target->run((struct bytes){seed, size});
            free(seed);
        }
        globfree(&seeds);
    }
}
