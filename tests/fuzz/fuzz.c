#include "fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const struct fuzz_target fuzz_targets[] = {
    {"csv", fuzz_csv},
    {"json", fuzz_json},
    {"key_spec", fuzz_key_spec},
    {"manifest", fuzz_manifest},
    {"index", fuzz_index},
    {"spill", fuzz_spill},
    {"wire", fuzz_wire},
    {"handshake", fuzz_handshake},
    {"parquet_footer", fuzz_parquet_footer},
    {"parquet_page", fuzz_parquet_page},
    {NULL, NULL},
};

struct budget fuzz_budget = {.plan_bytes = GIB, .limit_bytes = GIB};

void fuzz_abort(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\nlast message: %s\n", file, line, condition,
            message_get());
    abort();
}

struct job *fuzz_job_open(faro_codec spill_codec)
{
    struct engine_options options = {
        .memory_bytes = 2 * MIB,
        .workers = 1,
        .local_dirs = (const char *[]){"."},
        .local_dir_count = 1,
        .io = FARO_IO_SYNC,
        .direct = FARO_DIRECT_OFF,
        .spill_codec = spill_codec,
    };
    struct faro_engine *engine;
    struct job *job = calloc(1, sizeof *job);
    require(job);
    require_ok(engine_open(&options, &engine));
    job_open(job, engine, NULL, NULL);
    return job;
}

void fuzz_job_close(struct job *job)
{
    job_close(job);
    engine_close(job->engine);
    free(job);
}

struct bytes fuzz_take(struct bytes *input, size_t size)
{
    struct bytes taken = {input->data, MIN(size, input->size)};
    *input = (struct bytes){input->data + taken.size, input->size - taken.size};
    return taken;
}

uint8_t fuzz_take_byte(struct bytes *input)
{
    return input->size ? *fuzz_take(input, 1).data : 0;
}

struct bytes fuzz_take_line(struct bytes *input)
{
    const uint8_t *end = memchr(input->data, '\n', input->size);
    struct bytes line = fuzz_take(input, end ? (size_t)(end - input->data) : input->size);
    fuzz_take(input, 1);
    return line;
}

struct bytes fuzz_copy(struct bytes bytes, const char *ending)
{
    static const char misleading[8] = "\"\n,\t1}\\\r";
    size_t size = bytes.size + strlen(ending);
    uint8_t *copy = malloc(size + SLACK_BYTES);
    require(copy);
    mempcpy(mempcpy(copy, bytes.data, bytes.size), ending, size - bytes.size);
    for (size_t at = 0; at < SLACK_BYTES; at += sizeof misleading)
        memcpy(copy + size + at, misleading, sizeof misleading);
    return (struct bytes){copy, size};
}

void fuzz_free(struct bytes copy)
{
    free((void *)copy.data);
}

char *fuzz_string(struct bytes bytes)
{
    char *text = strndup((const char *)bytes.data, bytes.size);
    require(text);
    return text;
}

/* No O_TRUNC, after which ext4 would flush the file when it is closed. */
void fuzz_write_file(const char *path, struct bytes content)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    require(fd >= 0 && write(fd, content.data, content.size) == (ssize_t)content.size);
    require(ftruncate(fd, (off_t)content.size) == 0 && close(fd) == 0);
}
