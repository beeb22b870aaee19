#include "support/support.h"

#include <ftw.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/option_names.h"

static char sandbox[PATH_MAX];
static char *last_command, *last_out, *last_err;

/* SplitMix64. */
uint64_t random_next(uint64_t *seed)
{
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_next(seed) % bound;
}

static void set_variable(const char *name, const char *first, const char *between, const char *last)
{
    char *value;
    cr_assert(asprintf(&value, "%s%s%s", first, between, last) > 0);
    setenv(name, value, 1);
    free(value);
}

void sandbox_enter(void)
{
    const char *build = getenv("FARO_BUILD"), *tmp = getenv("TMPDIR");
    cr_assert(build, "run the tests with `make test`");
    snprintf(sandbox, sizeof sandbox, "%s/faro-test-XXXXXX", tmp ? tmp : "/tmp");
    cr_assert(mkdtemp(sandbox) && chdir(sandbox) == 0);
    cr_assert(mkdir("work", 0700) == 0 && chdir("work") == 0 && mkdir("tmp", 0700) == 0);
    set_variable("TMPDIR", sandbox, "/work/", "tmp");
    set_variable("PATH", build, ":", getenv("PATH"));
    setenv("LC_ALL", "C", 1);
    /* Or each command that has a thread left would sleep for a second as it exits. */
    setenv("TSAN_OPTIONS", "atexit_sleep_ms=0", 0);
    unsetenv("FARO_LOCAL_DIRS");
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void sandbox_leave(void)
{
    nftw(sandbox, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "w");
    cr_assert(file, "cannot create %s", path);
    cr_assert((!size || fwrite(data, size, 1, file) == 1) && fclose(file) == 0);
}

void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

char *read_file(const char *path, size_t *size)
{
    struct stat status = {0};
    FILE *file = fopen(path, "r");
    cr_assert(file && fstat(fileno(file), &status) == 0, "cannot open %s", path);
    char *data = calloc(status.st_size + 1, 1);
    cr_assert(fread(data, 1, status.st_size, file) == (size_t)status.st_size);
    fclose(file);
    if (size)
        *size = status.st_size;
    return data;
}

int shell(const char *format, ...)
{
    char out[PATH_MAX + 8], err[PATH_MAX + 8];
    snprintf(out, sizeof out, "%s/out", sandbox);
    snprintf(err, sizeof err, "%s/err", sandbox);

    char *command;
    va_list arguments;
    va_start(arguments, format);
    cr_assert(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);

    pid_t child = fork();
    if (child == 0) {
        if (freopen("/dev/null", "r", stdin) && freopen(out, "w", stdout) &&
            freopen(err, "w", stderr) && close_range(3, ~0U, 0) == 0)
            execlp("bash", "bash", "-o", "pipefail", "-c", command, NULL);
        _exit(127);
    }
    int status = 0;
    cr_assert(child > 0 && waitpid(child, &status, 0) == child);

    free(last_command);
    free(last_out);
    free(last_err);
    last_command = command;
    last_out = read_file(out, NULL);
    last_err = read_file(err, NULL);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

const char *shell_command(void)
{
    return last_command;
}

const char *shell_out(void)
{
    return last_out;
}

const char *shell_err(void)
{
    return last_err;
}

struct job *test_job_open(const struct engine_options *options)
{
    struct faro_engine *engine;
    struct job *job = calloc(1, sizeof *job);
    process_option_style = OPTIONS_AS_FLAGS;
    assert_ok(engine_open(options, &engine));
    job_open(job, engine, NULL, NULL);
    return job;
}

void test_job_close(struct job *job)
{
    job_close(job);
    engine_close(job->engine);
    free(job);
}

uint64_t stats_number(const char *path, const char *field)
{
    json_t *stats = json_load_file(path, 0, NULL);
    json_t *value = json_object_get(stats, field);
    cr_assert(json_is_integer(value), "%s has no number '%s'", path, field);
    uint64_t number = json_integer_value(value);
    json_decref(stats);
    return number;
}

/* The two sanitizers share the settings out. Each has both back ends, spills and none. */
#ifdef __SANITIZE_ADDRESS__
#define FIRST_SETTING 1
#else
#define FIRST_SETTING 0
#endif

const struct setting *settings(size_t *count)
{
    enum {
        WITHOUT_URING = 3
    };
    static const struct setting all[] = {
        {"--io sync -S 256M --parallel 2",
         {.io = FARO_IO_SYNC, .memory_bytes = 256 * MIB, .workers = 2},
         false},
        {"--io sync -S 256K --parallel 1 --codec lz4",
         {.io = FARO_IO_SYNC,
          .memory_bytes = 256 * KIB,
          .workers = 1,
          .spill_codec = FARO_CODEC_LZ4},
         true},
        {"--io sync -S 512K --parallel 3",
         {.io = FARO_IO_SYNC, .memory_bytes = 512 * KIB, .workers = 3},
         true},
        {"--io uring -S 256M --parallel 3",
         {.io = FARO_IO_URING, .memory_bytes = 256 * MIB, .workers = 3},
         false},
        {"--io uring -S 256K --parallel 2",
         {.io = FARO_IO_URING, .memory_bytes = 256 * KIB, .workers = 2},
         true},
        {"--io uring -S 768K --parallel 4 --direct on --codec zstd",
         {.io = FARO_IO_URING,
          .memory_bytes = 768 * KIB,
          .workers = 4,
          .direct = FARO_DIRECT_ON,
          .spill_codec = FARO_CODEC_ZSTD},
         true},
    };
    const struct io_backend *backend;
    size_t end = COUNT_OF(all);
    if (io_backend_choose(FARO_IO_URING, &backend)) {
        cr_log_warn("not run with io_uring: %s", message_get());
        end = WITHOUT_URING;
    }
    static struct setting chosen[COUNT_OF(all)];
    *count = 0;
    for (size_t i = FIRST_SETTING; i < end; i += 1 + sanitized())
        chosen[(*count)++] = all[i];
    return chosen;
}

bool sanitized(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return true;
#else
    return false;
#endif
}

size_t case_stride(void)
{
#ifdef __SANITIZE_THREAD__
    return 3;
#else
    return 1;
#endif
}

void require_python_packages(void)
{
    const char *python = getenv("FARO_PYTHON");
    if (!python || access(python, X_OK) != 0)
        cr_skip_test("needs pyarrow and its peers, which `make deps` installs with micromamba");
}

const char *settings_as_arguments(void)
{
    static char list[1000];
    char *end = list;
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++)
        end = stpcpy(stpcpy(stpcpy(end, " '"), setting->flags), "'");
    return list;
}
