/*
 * An external sort: puts the lines of standard input in byte order, however many there are, in
 * 64 MiB of memory. What does not fit goes to TMPDIR.
 *
 *     cc sort_lines.c $(pkg-config --cflags --libs faro) -o sort_lines
 *     ./sort_lines < words.txt
 */
#define _POSIX_C_SOURCE 200809L
#include <err.h>
#include <faro.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH = 256
};

static void check(faro_status status)
{
    if (status != FARO_OK)
        errx(EXIT_FAILURE, "%s", faro_message());
}

static void put_lines(faro_sorter *sorter)
{
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        faro_record record = {.key = {line, size - (line[size - 1] == '\n')}};
        check(faro_sorter_put(sorter, &record, 1));
    }
    if (!feof(stdin))
        err(EXIT_FAILURE, "standard input");
    free(line);
}

static void print_lines(faro_sorter *sorter)
{
    faro_record records[BATCH];
    size_t count;
    do {
        check(faro_sorter_next(sorter, records, BATCH, &count));
        for (size_t i = 0; i < count; i++) {
            if (records[i].key.size > 0)
                fwrite(records[i].key.data, records[i].key.size, 1, stdout);
            putchar('\n');
        }
    } while (count > 0);
    if (fflush(stdout) || ferror(stdout))
        err(EXIT_FAILURE, "standard output");
}

int main(void)
{
    faro_engine_options options = {.size = sizeof options, .memory_bytes = 64 << 20};
    faro_engine *engine;
    faro_sorter *sorter;
    check(faro_engine_open(&options, &engine));
    check(faro_sorter_open(engine, NULL, &sorter));

    put_lines(sorter);
    check(faro_sorter_finish(sorter));
    print_lines(sorter);

    faro_sorter_close(sorter);
    faro_engine_close(engine);
    return EXIT_SUCCESS;
}
