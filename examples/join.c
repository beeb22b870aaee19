/*
 * Joins two CSV files of any size on a column that both have, and prints the rows.
 *
 *     cc join.c $(pkg-config --cflags --libs faro) -o join
 *     ./join customer_id orders.csv customers.csv
 */
#include <err.h>
#include <faro.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    if (count != 4)
        errx(EXIT_FAILURE, "usage: join COLUMN LEFT.csv RIGHT.csv");
    faro_job *job;
    if (faro_job_create(NULL, "join", &job) != FARO_OK)
        errx(EXIT_FAILURE, "%s", faro_message());
    faro_job_set(job, "by", arguments[1]);
    faro_job_set(job, "memory", "64M");
    faro_job_add_input(job, arguments[2]);
    faro_job_add_input(job, arguments[3]);
    faro_job_set_output_fd(job, STDOUT_FILENO);
    /* A job keeps its first failure, so one check is enough. */
    if (faro_job_run(job) != FARO_OK)
        errx(EXIT_FAILURE, "%s", faro_message());
    faro_job_destroy(job);
    return EXIT_SUCCESS;
}
