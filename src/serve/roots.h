/*
 * Confinement. Every file that a client causes to be read or deleted is reached from a root's
 * descriptor, by a path that has no ".." and along which no symbolic link is followed.
 */
#ifndef SERVE_ROOTS_H
#define SERVE_ROOTS_H

#include <sys/stat.h>

#include "serve/lane.h"

/* Memory or descriptors are lacking. That says nothing about a file, and may pass. */
#define SHORTAGE FARO_E_MEMORY

struct root {
    int fd;
    char *given, *real; /* both absolute and tidy; a client may use either */
    struct lane lane;
};

struct roots {
    struct root *items;
    size_t count;
};

/* A directory beneath a root. */
struct place {
    struct root *root;
    char *path; /* owned; relative, and empty or ending with a slash */
};

/* Close `roots` even after a failure. */
faro_status roots_open(struct roots *roots, const char *const *paths, size_t count,
                       struct budget *budget);
void roots_close(struct roots *roots);

/* By the text alone. `base` is the root that a relative path starts from; NULL refuses one. */
faro_status roots_locate(const struct roots *roots, struct bytes path, const struct root *base,
                         struct place *place);

static inline bool root_may_wait(const struct root *root, const struct runner *runner)
{
    return !runner || runner->unconfined || runner->lane == &root->lane;
}

/* Opens a regular file to read. `name` is ours, not a client's. `runner` may be NULL. */
faro_status place_open(const struct place *place, const char *name, struct runner *runner, int *fd,
                       struct stat *about);
/* These wait for the disk, and return an errno value or 0. */
int place_probe(const struct place *place);
int place_unlink(const struct place *place, const char *name);

struct place_text {
    char text[MESSAGE_BYTES / 2];
};

/* The whole path, for messages, with no control bytes. */
struct place_text place_text(const struct place *place, const char *name);

/* Whether two looks at a file found it the same, not so much as renamed. */
bool file_unchanged(const struct stat *before, const struct stat *now);

#endif
