/* Datasets of generated lines, and what reading them must give. */
#ifndef TESTS_DATASET_MODEL_H
#define TESTS_DATASET_MODEL_H

#include "dataset/dataset_builder.h"
#include "dataset/reader.h"
#include "support/support.h"

struct model {
    uint64_t seed;
    uint32_t maps, partitions;
    uint32_t records; /* in each map, at most */
    uint32_t padding; /* of each line, at most */
    faro_codec codec;
    bool sorted; /* by the first field, which repeats */
};

/* Of the running test. */
extern struct job *model_job;
void model_enter(void);
void model_leave(void);
void model_use(const struct engine_options *options);
#define MODEL_SUITE(name) TestSuite(name, .init = model_enter, .fini = model_leave, .timeout = 600)

/* Writes the maps, last first. The caller commits `schema`, whose texts are static. */
void model_fill(const struct model *model, struct dataset_builder *builder, struct schema *schema);
void model_write(const struct model *model, const struct dataset_target *target);
void model_write_to(const struct model *model, const char *dir);

/* The caller frees both. */
char *model_expect(const struct model *model, faro_range range);
faro_status read_dataset(const char *dir, bool skip_checks, char **text);

void assert_holds(const char *dir, const struct model *model);

#endif
