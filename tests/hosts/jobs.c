#include "hosts/jobs.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/supervisor.h"

const struct host_job jobs[] = {
    {"sort --by text -o w/out", RESULT_FILE},
    {"sort -m --by id -o w/out old.csv", RESULT_FILE},
    {"shuf --seed 1 -o w/out", RESULT_FILE},
    {"uniq --by key --sort-by text -o w/out", RESULT_FILE},
    {"reduce --sorted --by text --count --sum id -o w/out", RESULT_FILE},
    {"join --sorted --by key -o w/out keys.csv", RESULT_FILE},
    {"shuf --seed 1 --shards 5 --force -o w/out", RESULT_PLAIN_FILES},
    {"shuf --seed 1 --shards 5 --force -o w/out -o w/more", RESULT_PLAIN_FILES},
    {"partition -n 7 --by key --force -o w/out", RESULT_MAPS},
    {"partition -n 7 --by key --sort-by text --force -o w/out -o w/more", RESULT_MAPS},
    {"partition -n 50 --by key --files --force -o w/out", RESULT_PLAIN_FILES},
    {"partition -n 7 --by key --files --sort-by text --force -o w/out -o w/more",
     RESULT_PLAIN_FILES},
    {"partition --partitioner value --by kind --force -o w/out", RESULT_PLAIN_FILES},
    {"partition --partitioner value --by kind --force -o w/out -o w/more", RESULT_PLAIN_FILES},
};
const size_t job_count = COUNT_OF(jobs);

/* The ids rise, for sort -m. */
static void write_rows(const char *path, unsigned rows, uint64_t seed)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fputs("id,key,kind,text\n", file);
    unsigned kinds = 4 + seed;
    for (unsigned row = 0; row < rows; row++) {
        unsigned key = random_below(&seed, rows), kind = random_below(&seed, kinds);
        fprintf(file, "%07u,%u,k%u,%060" PRIx64 "\n", row, key, kind, random_next(&seed));
    }
    cr_assert_eq(fclose(file), 0);
}

void jobs_write_inputs(unsigned rows)
{
    write_rows("old.csv", rows, 1);
    write_rows("new.csv", rows, 2);
    write_rows("keys.csv", rows, 3);
}

const char *job_digest_command(const struct host_job *job)
{
    if (job->result == RESULT_FILE)
        return "if [ -e w/out ]; then cksum < w/out; else echo none; fi";
    return "if faro cat w/out > all 2> why; then cksum < all;"
           "elif grep -q 'not a dataset\\|w/out: No such' why; then echo none;"
           "else cat why; fi";
}

void need_launcher(void)
{
    if (shell("hard-host -o report true") == NO_SECCOMP)
        cr_skip_test(NO_SECCOMP_REASON);
}
