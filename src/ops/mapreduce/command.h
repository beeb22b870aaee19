/*
 * A mapper, combiner or reducer at work. One worker feeds it and takes its output in the same loop,
 * so it cannot deadlock, whatever it writes before it reads.
 *
 *     { command_start(); writes; command_finish() }; command_close()
 */
#ifndef OPS_MAPREDUCE_COMMAND_H
#define OPS_MAPREDUCE_COMMAND_H

#include "io/process.h"
#include "ops/mapreduce/error_log.h"
#include "ops/mapreduce/state.h"

/* Takes `size` bytes of output, which are followed by SLACK_BYTES. */
typedef faro_status command_output_fn(void *context, uint8_t *data, size_t size);

/* Set the first group and zero the rest. */
struct command {
    struct mapreduce *mapreduce;
    struct worker *worker;
    enum role role;
    /* Gets whole lines, except from a reducer. Either way, the last ends with a newline. */
    command_output_fn *take_output;
    void *context;

    struct process process;
    char task[256]; /* what it works on, for messages */
    struct error_log log;
    struct region input, output;
    size_t input_bytes, output_bytes; /* waiting in those */
    bool ends_in_mid_line;
};

/* `number` is a reducer's partition, or else tells mappers apart. `input_name` may be NULL. */
faro_status command_start(struct command *command, uint32_t number, const char *input_name);
/* Ends its input, takes the rest of its output, and fails unless all went well. */
faro_status command_finish(struct command *command);
/* Kills it if it is running, and frees the buffers. */
void command_close(struct command *command);

static inline bool command_is_running(const struct command *command)
{
    return command->process.id;
}

/* Puts the command and its task before the present message. */
faro_status command_blame(const struct command *command, faro_status status);

/* This and the next may call `take_output`. */
faro_status command_write(struct command *command, struct bytes head, struct bytes tail);

/* For short parts, which are followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status command_write_line(struct command *command, struct bytes head,
                                                    struct bytes tail)
{
    if (UNLIKELY(head.size + tail.size > command->input.size - command->input_bytes))
        return command_write(command, head, tail);
    uint8_t *at = command->input.data + command->input_bytes;
    command->input_bytes += head.size + tail.size;
    copy_loosely(at, head.data, head.size);
    copy_loosely(at + head.size, tail.data, tail.size);
    return FARO_OK;
}

#endif
