/* faro plan: prints the options of one `faro cat` for each reducer task. */
#include <stdio.h>

#include "dataset/read_plan.h"
#include "dataset_operand.h"

#define DEFAULT_TARGET_BYTES (64 * MIB)

static faro_status option_target(const struct option_spec *option, void *field, const char *text)
{
    TRY(option_size(option, field, text));
    return *(uint64_t *)field ? FARO_OK : fail(FARO_E_ARGUMENT, "the size must be more than 0");
}

static const struct option_spec options[] = {
    {"target", 0, "SIZE", "the size to aim for in each task, as stored on disk (default: 64M)",
     option_target, offsetof(struct plan_options, target_bytes)},
    {"split", 0, NULL,
     "also divide partitions larger than the target, with --maps; a key may then be in several "
     "tasks",
     option_flag, offsetof(struct plan_options, split)},
    {0},
};

static void print_span(const char *option, uint32_t begin, uint32_t end)
{
    printf("%s %u", option, begin);
    if (end - begin > 1)
        printf("-%u", end - 1);
}

static faro_status print_task(void *context, faro_range range, uint64_t bytes)
{
    const uint32_t *maps = context;
    (void)bytes;
    print_span("-p", range.partition_begin, range.partition_end);
    if (range.map_end - range.map_begin < *maps)
        print_span(" --maps", range.map_begin, range.map_end);
    putchar('\n');
    return FARO_OK;
}

static faro_status plan(struct job *unused, const struct dataset *dataset, const void *settings)
{
    struct plan_options planning = *(const struct plan_options *)settings;
    uint32_t maps = dataset->maps;
    if (!planning.target_bytes)
        planning.target_bytes = DEFAULT_TARGET_BYTES;
    return plan_tasks(dataset, &planning, print_task, &maps);
}

static faro_status run(struct invocation *invocation)
{
    return run_on_dataset(invocation, plan);
}

const struct command plan_command = {
    .name = "plan",
    .summary = "divide a dataset into reading tasks of about equal size",
    .usage = "[OPTION]... DIR",
    .description =
        "Divides a dataset into tasks for parallel readers, and prints one line of 'faro\n"
        "cat' options for each. Small neighbouring partitions share a task, and empty\n"
        "ones get none. Every record is in exactly one task, and so is every key unless\n"
        "--split is given.\n",
    .examples = "  faro plan out --target 256M\n"
                "  faro plan out > tasks && xargs -a tasks -r -L1 -P8 bash -o pipefail -c \\\n"
                "      'faro cat out \"$@\" | ./reducer > \"result $*\"' bash\n",
    .options = options,
    .settings_bytes = sizeof(struct plan_options),
    .run = run,
};
