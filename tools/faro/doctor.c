/* faro doctor: what this host allows, how fast its local dirs are, and what to change. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/text.h"
#include "command.h"
#include "disk_trial.h"
#include "host.h"
#include "jobs/report.h"
#include "spill/spill_writer.h"

/* Others may be using the disk, so a trial takes at most a tenth of its free space. */
#define TRIAL_SHARE 10
#define SLOW_BYTES_PER_SECOND (200 * MIB)
#define FEW_DESCRIPTORS 1024

struct doctor_settings {
    bool json, no_speed;
};

static const struct option_spec options[] = {
    {"json", 0, NULL, "print JSON", option_flag, offsetof(struct doctor_settings, json)},
    {"no-speed", 0, NULL, "do not measure the speed of the scratch directories", option_flag,
     offsetof(struct doctor_settings, no_speed)},
    {0},
};

struct local_dir {
    const char *path;
    struct failure failure; /* why it cannot be used */
    dev_t device;
    struct volume volume;
    uint64_t free_bytes, size_bytes;
    bool direct;
    uint64_t write_rate, read_rate; /* bytes a second; 0 if not measured */
};

struct host_survey {
    struct faro_engine *engine;
    struct host host;
    struct failure uring; /* why it is refused */
    struct local_dir *dirs;
    unsigned dir_count;
    json_t *advice;
};

static uint64_t rate_of(uint64_t bytes, uint64_t ns)
{
    return (uint64_t)((double)bytes * 1e9 / (double)MAX(ns, 1));
}

static faro_status examine(const struct host_survey *survey, bool measures, struct local_dir *dir)
{
    struct stat about;
    struct statvfs space;
    if (stat(dir->path, &about) != 0 || statvfs(dir->path, &space) != 0)
        return fail_errno("cannot use %s", dir->path);
    dir->device = about.st_dev;
    dir->volume = volume_probe(about.st_dev);
    dir->free_bytes = (uint64_t)space.f_bavail * space.f_frsize;
    dir->size_bytes = (uint64_t)space.f_blocks * space.f_frsize;

    uint64_t most_bytes = MIN(dir->free_bytes / TRIAL_SHARE, survey->host.file_size_bytes);
    struct disk_trial trial;
    TRY(disk_trial_run(survey->engine, dir->path, measures ? most_bytes : 0, &trial));
    dir->direct = trial.direct;
    if (trial.bytes > IO_ALIGN) {
        dir->write_rate = rate_of(trial.bytes, trial.write_ns);
        dir->read_rate = rate_of(trial.bytes, trial.read_ns);
    }
    return FARO_OK;
}

PRINTF_LIKE(2) static void advise(struct host_survey *survey, const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_vprint(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(survey->advice, json_of_text(text));
}

static void advise_on_host(struct host_survey *survey)
{
    const struct faro_engine *engine = survey->engine;
    const struct host *host = &survey->host;
    uint64_t pinned_bytes =
        (uint64_t)engine->workers * SPILL_BUFFERS * (engine->cache.slab_bytes + 2 * IO_ALIGN);
    if (survey->uring.status)
        advise(survey, "io_uring is refused, so each worker waits for its own reads and writes; "
                       "allow it in the seccomp profile and in sysctl kernel.io_uring_disabled");
    else if (host->locked_bytes < pinned_bytes)
        advise(survey, "direct spills cost less with %s of locked memory; raise ulimit -l",
               size_text(pinned_bytes).text);
    if (engine->workers < engine->machine.cores)
        advise(survey, "only %u of %u cores get a worker; raise --memory or --parallel",
               engine->workers, engine->machine.cores);
    if (strcmp(host->huge_pages.text, "never") == 0)
        advise(survey, "huge pages are off, which slows sorts and joins; write madvise to "
                       "/sys/kernel/mm/transparent_hugepage/enabled");
    if (engine->machine.descriptors < FEW_DESCRIPTORS)
        advise(survey, "with %u descriptors, jobs on many files must reopen them; raise ulimit -n",
               engine->machine.descriptors);
    if (host->file_size_bytes != UINT64_MAX)
        advise(survey, "no output or scratch file can exceed %s; raise ulimit -f",
               size_text(host->file_size_bytes).text);
}

static bool share_a_disk(const struct local_dir *a, const struct local_dir *b)
{
    return a->device == b->device ||
           (*a->volume.disk.text && strcmp(a->volume.disk.text, b->volume.disk.text) == 0);
}

static void advise_on_dir(struct host_survey *survey, const struct local_dir *dir)
{
    const char *type = dir->volume.file_system.text;
    if (dir->failure.status) {
        advise(survey, "%s cannot take spills; fix that, or name another with -T", dir->path);
        return;
    }
    if (strcmp(type, "tmpfs") == 0 || strcmp(type, "ramfs") == 0)
        advise(survey, "%s is in memory, so spills there exceed the budget; name a disk with -T",
               dir->path);
    else if (!dir->direct)
        advise(survey, "%s refuses direct I/O, so large spills crowd the page cache", dir->path);
    if (dir->free_bytes < survey->engine->memory_bytes)
        advise(survey, "%s has only %s free; a job may spill as much as it reads", dir->path,
               size_text(dir->free_bytes).text);
    if (dir->write_rate && dir->write_rate < SLOW_BYTES_PER_SECOND)
        advise(survey, "%s is slow enough to limit a job; add disks with -T, or try --codec zstd",
               dir->path);
    for (const struct local_dir *other = survey->dirs; other < dir; other++) {
        if (!other->failure.status && share_a_disk(other, dir)) {
            advise(survey, "%s shares a disk with %s, and adds no speed", dir->path, other->path);
            break;
        }
    }
}

static json_t *json_of_known(const struct short_text *text)
{
    return *text->text ? json_of_text(text->text) : json_null();
}

/* Null for `none`. */
static json_t *json_of_amount(uint64_t amount, uint64_t none)
{
    return amount == none ? json_null() : json_integer((json_int_t)MIN(amount, INT64_MAX));
}

static json_t *json_of_dir(const struct local_dir *dir)
{
    json_t *json = json_pack("{so}", "path", json_of_text(dir->path));
    if (dir->failure.status) {
        json_object_set_new(json, "error", json_of_text(dir->failure.message));
        return json;
    }
    json_object_set_new(json, "device", json_of_known(&dir->volume.device));
    json_object_set_new(json, "model", json_of_known(&dir->volume.model));
    json_object_set_new(json, "rotational", json_boolean(dir->volume.rotational));
    json_object_set_new(json, "file_system", json_of_known(&dir->volume.file_system));
    json_object_set_new(json, "size_bytes", json_of_amount(dir->size_bytes, UINT64_MAX));
    json_object_set_new(json, "free_bytes", json_of_amount(dir->free_bytes, UINT64_MAX));
    json_object_set_new(json, "direct_io", json_boolean(dir->direct));
    json_object_set_new(json, "write_bytes_per_second", json_of_amount(dir->write_rate, 0));
    json_object_set_new(json, "read_bytes_per_second", json_of_amount(dir->read_rate, 0));
    return json;
}

static faro_status print_json(const struct host_survey *survey)
{
    const struct faro_engine *engine = survey->engine;
    const struct host *host = &survey->host;
    json_t *dirs = json_array(), *json = json_object();
    for (unsigned i = 0; i < survey->dir_count; i++)
        json_array_append_new(dirs, json_of_dir(&survey->dirs[i]));
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"version", json_string(FARO_VERSION)},
        {"kernel", json_of_known(&host->kernel)},
        {"architecture", json_of_known(&host->architecture)},
        {"processor", json_of_known(&host->processor)},
        {"avx2", json_boolean(machine_has_avx2())},
        {"cores", json_integer(host->online_cores)},
        {"allowed_cores", json_integer(engine->machine.cores)},
        {"numa_nodes", json_integer(host->numa_nodes)},
        {"ram_bytes", json_of_amount(host->ram_bytes, 0)},
        {"allowed_memory_bytes", json_of_amount(engine->machine.memory_bytes, 0)},
        {"huge_pages", json_of_known(&host->huge_pages)},
        {"memory_bytes", json_of_amount(engine->memory_bytes, 0)},
        {"workers", json_integer(engine->workers)},
        {"io_uring", json_boolean(!survey->uring.status)},
        {"io_backend", json_string(engine->backend->name)},
        {"locked_memory_limit_bytes", json_of_amount(host->locked_bytes, UINT64_MAX)},
        {"file_size_limit_bytes", json_of_amount(host->file_size_bytes, UINT64_MAX)},
        {"descriptor_limit", json_integer(engine->machine.descriptors)},
        {"local_dirs", dirs},
        {"advice", json_incref(survey->advice)},
    };
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        failed |= json_object_set_new(json, fields[i].name, fields[i].value);
    if (!failed && json_dumpf(json, stdout, JSON_INDENT(2)) == 0)
        putchar('\n');
    json_decref(json);
    return failed ? fail_memory() : FARO_OK;
}

static struct short_text limit_text(uint64_t bytes)
{
    return bytes == UINT64_MAX ? (struct short_text){"unlimited"} : size_text(bytes);
}

static const char *known(const struct short_text *text)
{
    return *text->text ? text->text : "unknown";
}

static void print_dir(const struct local_dir *dir)
{
    const struct volume *volume = &dir->volume;
    print_field("\nlocal dir", "%s", dir->path);
    if (dir->failure.status) {
        print_field("  error", "%s", dir->failure.message);
        return;
    }
    if (*volume->device.text)
        print_field("  device", "%s%s%s%s", volume->device.text, *volume->model.text ? ", " : "",
                    volume->model.text, volume->rotational ? ", rotational" : "");
    print_field("  file system", "%s, %s free of %s", known(&volume->file_system),
                size_text(dir->free_bytes).text, size_text(dir->size_bytes).text);
    print_field("  direct I/O", "%s", dir->direct ? "allowed" : "refused");
    if (dir->write_rate)
        print_field("  speed", "writes %s/s, reads %s/s", size_text(dir->write_rate).text,
                    size_text(dir->read_rate).text);
}

static faro_status print_text(const struct host_survey *survey)
{
    const struct faro_engine *engine = survey->engine;
    const struct host *host = &survey->host;
    print_field("kernel", "Linux %s, %s", host->kernel.text, host->architecture.text);
    print_field("processor", "%s%s", known(&host->processor),
                machine_has_avx2() ? ", with AVX2" : "");
    print_field("cores", "%u allowed of %u, on %u NUMA node%s", engine->machine.cores,
                host->online_cores, host->numa_nodes, host->numa_nodes == 1 ? "" : "s");
    print_field("memory", "%s allowed of %s", size_text(engine->machine.memory_bytes).text,
                size_text(host->ram_bytes).text);
    print_field("huge pages", "%s", known(&host->huge_pages));
    print_field("io_uring", "%s", survey->uring.status ? survey->uring.message : "allowed");
    print_field("locked memory", "%s", limit_text(host->locked_bytes).text);
    print_field("file size", "%s", limit_text(host->file_size_bytes).text);
    print_field("descriptors", "%u", engine->machine.descriptors);
    print_field("a job gets", "%s and %u worker%s", size_text(engine->memory_bytes).text,
                engine->workers, engine->workers == 1 ? "" : "s");
    for (unsigned i = 0; i < survey->dir_count; i++)
        print_dir(&survey->dirs[i]);
    putchar('\n');
    for (size_t i = 0; i < json_array_size(survey->advice); i++)
        print_field("advice", "%s", json_string_value(json_array_get(survey->advice, i)));
    if (!json_array_size(survey->advice))
        print_field("advice", "nothing to change");
    return FARO_OK;
}

static faro_status report(struct host_survey *survey, const struct doctor_settings *settings)
{
    const struct io_backend *backend;
    failure_keep(&survey->uring, io_backend_choose(FARO_IO_URING, &backend));
    advise_on_host(survey);
    for (unsigned i = 0; i < survey->dir_count; i++) {
        struct local_dir *dir = &survey->dirs[i];
        dir->path = scratch_dir_path(survey->engine->scratch, i);
        failure_keep(&dir->failure, examine(survey, !settings->no_speed, dir));
        advise_on_dir(survey, dir);
    }
    TRY(settings->json ? print_json(survey) : print_text(survey));
    for (unsigned i = 0; i < survey->dir_count; i++)
        TRY(failure_raise(&survey->dirs[i].failure));
    return FARO_OK;
}

static faro_status run(struct invocation *invocation)
{
    if (invocation->operands.count)
        return fail(FARO_E_ARGUMENT, "doctor takes no operand; to examine %s, name it with -T",
                    invocation->operands.items[0]);
    unsigned dir_count = scratch_dir_count(invocation->job->engine->scratch);
    struct host_survey survey = {
        .engine = invocation->job->engine,
        .host = host_probe(),
        .dirs = calloc(dir_count, sizeof *survey.dirs),
        .dir_count = dir_count,
        .advice = json_array(),
    };
    faro_status status =
        survey.dirs && survey.advice ? report(&survey, invocation->settings) : fail_memory();
    json_decref(survey.advice);
    free(survey.dirs);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "show what this host allows and how fast its disks are",
    .usage = "[OPTION]...",
    .description = "Shows the cores, memory and limits that a job with these options would get,\n"
                   "examines each scratch directory, and gives advice. To measure a directory, it\n"
                   "writes an unnamed file there for about a second, 2 GiB at most, and reads it\n"
                   "back. The exit status is 2 if a directory cannot be used.\n",
    .examples = "  faro doctor --local-dir /nvme0,/nvme1\n"
                "  faro doctor --json --no-speed\n",
    .options = options,
    .settings_bytes = sizeof(struct doctor_settings),
    .run = run,
};
