/* The lines of --explain. */
#include "command.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void explain(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%s: ", label);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void explain_resources(const struct invocation *invocation, uint64_t input_bytes,
                       uint64_t held_bytes)
{
    const struct faro_engine *engine = invocation->engine;
    explain("input", "%s",
            input_bytes == UINT64_MAX ? "size unknown" : size_text(input_bytes).text);
    explain("workers", "%u", engine_workers_for(engine, input_bytes));
    explain("memory", "%s", size_text(engine->memory_bytes).text);
    explain("io", "%s", io_backend_name(engine->backend));

    if (invocation->resume_dir) {
        explain("spills", "every run, kept until the job succeeds");
        explain("local dir", "%s", invocation->resume_dir);
        return;
    }
    /* A rough share: the workers' buffers take the rest. */
    uint64_t cached_bytes = engine->budget.plan_bytes / 4 * 3;
    if (held_bytes <= cached_bytes) {
        explain("spills", "none expected");
        return;
    }
    if (held_bytes == UINT64_MAX)
        explain("spills", "whatever exceeds about %s", size_text(cached_bytes).text);
    else
        explain("spills", "about %s of scratch space", size_text(held_bytes - cached_bytes).text);
    for (unsigned dir = 0; dir < scratch_dir_count(engine->scratch); dir++)
        explain("local dir", "%s", scratch_dir_path(engine->scratch, dir));
}
