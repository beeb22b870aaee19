/*
 * A fuzz target takes any bytes, and aborts if a parser goes wrong on them. The same functions run
 * under libFuzzer (main/main.c) and over the seeds in `make test` (replay.c).
 *
 * They keep their files in the working directory, which is theirs alone.
 */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "runtime/job.h"

struct fuzz_target {
    const char *name; /* also of its directory of seeds */
    void (*run)(struct bytes input);
};

/* Ends with a NULL name. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_csv(struct bytes input);
void fuzz_json(struct bytes input);
void fuzz_key_spec(struct bytes input);
void fuzz_manifest(struct bytes input);
void fuzz_index(struct bytes input);
void fuzz_spill(struct bytes input);
void fuzz_wire(struct bytes input);
void fuzz_handshake(struct bytes input);
void fuzz_parquet_footer(struct bytes file);
void fuzz_parquet_page(struct bytes input);

/* Inputs are no longer than this. */
#define FUZZ_INPUT_BYTES (4 * KIB)

#define require(condition) ((condition) ? (void)0 : fuzz_abort(__FILE__, __LINE__, #condition))
#define require_ok(call) require((call) == FARO_OK)
_Noreturn void fuzz_abort(const char *file, int line, const char *condition);

extern struct budget fuzz_budget;
/* One worker and the plain back end. */
struct job *fuzz_job_open(faro_codec spill_codec);
void fuzz_job_close(struct job *job);

/* These take from the front of an input, and give what there is: at its end, 0 or nothing. */
uint8_t fuzz_take_byte(struct bytes *input);
struct bytes fuzz_take(struct bytes *input, size_t size);
/* Without its newline. */
struct bytes fuzz_take_line(struct bytes *input);

/* `bytes` and `ending` on the heap, then exactly SLACK_BYTES that would mislead a parser. */
struct bytes fuzz_copy(struct bytes bytes, const char *ending);
void fuzz_free(struct bytes copy);
/* Up to the first NUL. The caller frees it. */
char *fuzz_string(struct bytes bytes);

void fuzz_write_file(const char *path, struct bytes content);

#endif
