#include "dataset/split_manifests.h"

/* A split is described as any shards are: each of its files is a partition. */
static faro_status describe_split(const struct manifest *whole, uint32_t begin, uint32_t end,
                                  struct manifest *split)
{
    const char *first = manifest_member_name(whole, begin);
    int folder_size = (int)strcspn(first, "/");
    char dir[PATH_MAX];
    if (snprintf(dir, sizeof dir, "%s/%.*s", manifest_dir(whole, 0), folder_size, first) >=
        PATH_MAX)
        return fail_system(ENAMETOOLONG, "cannot write %.*s", folder_size, first);
    TRY(manifest_draw_id(split));
    TRY(manifest_add_dir(split, dir));
    for (uint32_t i = begin; i < end; i++) {
        const struct member *member = manifest_member(whole, i);
        TRY(manifest_add_member(split, manifest_member_name(whole, i) + folder_size + 1, 0,
                                member->bytes, member->records));
    }
    struct schema schema = whole->schema;
    schema.partitioning = (struct partitioning){PARTITIONER_CUSTOM, .count = end - begin};
    return manifest_set_schema(split, &schema);
}

faro_status split_manifests_write(const struct manifest *whole, int dir_fd)
{
    for (uint32_t begin = 0, end; begin < whole->member_count; begin = end) {
        end = manifest_first_member(whole, manifest_member(whole, begin)->partition + 1);
        struct manifest split = {.budget = whole->budget, .generation = whole->generation};
        faro_status status =
            describe_split(whole, begin, end, &split)
                ?: manifest_write(&split, dir_fd, manifest_split_name(whole, begin).text);
        manifest_free(&split);
        TRY(status);
    }
    return FARO_OK;
}
