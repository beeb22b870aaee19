#include "jobs/target.h"

#include <unistd.h>

#include "io/directory.h"

struct search {
    const struct input *input;
    bool found;
};

static faro_status look_at(void *context, int dir_fd, const char *name, bool is_dir)
{
    struct search *search = context;
    struct stat about;
    if (search->found || directory_stat(dir_fd, name, &about) != 0)
        return FARO_OK;
    search->found = input_reads(search->input, &about);
    /* What cannot be listed is for the builder to report. */
    if (is_dir && !search->found)
        directory_list(dir_fd, name, look_at, search);
    return FARO_OK;
}

struct dataset_target target_for_input(struct dataset_target target, const struct input *input)
{
    struct search search = {.input = input, .found = target.sync};
    for (unsigned i = 0; target.force && i < target.dir_count; i++) {
        int fd = open(target.dirs[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0) {
            look_at(&search, fd, ".", true);
            close(fd);
        }
    }
    target.sync = search.found;
    return target;
}
