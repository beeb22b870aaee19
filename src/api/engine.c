/* The public calls for the library as a whole, and for the engine. */
#include "runtime/engine.h"
#include "api/sized_struct.h"

const char *faro_version(void)
{
    return FARO_VERSION;
}

const char *faro_message(void)
{
    return message_get();
}

static faro_status check_options(const faro_engine_options *options)
{
    if ((unsigned)options->io > FARO_IO_SYNC || (unsigned)options->direct > FARO_DIRECT_OFF ||
        (unsigned)options->spill_codec > FARO_CODEC_LZ4)
        return fail(FARO_E_ARGUMENT, "`io`, `direct` or `spill_codec` has an unknown value");
    if (!options->acquire != !options->release)
        return fail(FARO_E_ARGUMENT, "set both `acquire` and `release`, or neither");
    if (options->local_dir_count && !options->local_dirs)
        return fail(FARO_E_ARGUMENT, "`local_dir_count` is set but `local_dirs` is not");
    return FARO_OK;
}

faro_status faro_engine_open(const faro_engine_options *given, faro_engine **engine)
{
    faro_engine_options options;
    *engine = NULL;
    TRY(sized_read(&options, sizeof options, given));
    TRY(check_options(&options));
    struct engine_options settings = {
        .memory_bytes = options.memory_bytes,
        .workers = options.threads,
        .local_dirs = options.local_dirs,
        .local_dir_count = options.local_dir_count,
        .io = options.io,
        .direct = options.direct,
        .spill_codec = options.spill_codec,
        .host = {options.acquire, options.release, options.context},
    };
    return engine_open(&settings, engine);
}

void faro_engine_close(faro_engine *engine)
{
    engine_close(engine);
}

faro_status faro_engine_usage(const faro_engine *engine, faro_usage *usage)
{
    faro_usage now = {.memory_bytes = engine->budget.used_bytes,
                      .spill_bytes = engine->cache.written_bytes};
    return sized_write(usage, &now, sizeof now);
}
