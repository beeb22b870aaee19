/*
 * A mapper, combiner or reducer at work. One worker feeds it and takes its output in the same loop,
 * so it cannot deadlock, whatever it writes before it reads.
 *
 *     { script_start(); writes; script_finish() }; script_close()
 */
#ifndef OPS_MAPREDUCE_SCRIPT_H
#define OPS_MAPREDUCE_SCRIPT_H

#include "io/process.h"
#include "ops/mapreduce/error_log.h"
#include "ops/mapreduce/state.h"

/* Takes `size` bytes of output, which are followed by SLACK_BYTES. */
typedef faro_status script_output_fn(void *context, uint8_t *data, size_t size);

/* Set the first group and zero the rest. */
struct script {
    struct mapreduce *mapreduce;
    struct worker *worker;
    enum role role;
    /* Gets whole lines, except from a reducer. Either way, the last ends with a newline. */
    script_output_fn *take_output;
    void *context;

    struct process process;
    char task[256]; /* what it works on, for messages */
    struct error_log log;
    struct region input, output;
    size_t input_bytes, output_bytes; /* waiting in those */
    bool ends_in_mid_line;
};

/* `number` is a reducer's partition, or else tells mappers apart. `input_name` may be NULL. */
faro_status script_start(struct script *script, uint32_t number, const char *input_name);
/* Ends its input, takes the rest of its output, and fails unless all went well. */
faro_status script_finish(struct script *script);
/* Kills it if it is running, and frees the buffers. */
void script_close(struct script *script);

static inline bool script_is_running(const struct script *script)
{
    return script->process.id;
}

/* Puts the command and its task before the present message. */
faro_status script_blame(const struct script *script, faro_status status);

/* This and the next may call `take_output`. */
faro_status script_write(struct script *script, struct bytes head, struct bytes tail);

/* For short parts, which are followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status script_write_line(struct script *script, struct bytes head,
                                                   struct bytes tail)
{
    if (UNLIKELY(head.size + tail.size > script->input.size - script->input_bytes))
        return script_write(script, head, tail);
    uint8_t *at = script->input.data + script->input_bytes;
    script->input_bytes += head.size + tail.size;
    copy_loosely(at, head.data, head.size);
    copy_loosely(at + head.size, tail.data, tail.size);
    return FARO_OK;
}

#endif
