/* What the scenes share. Each starts in a sandbox with the tab-separated tables `a` and `b`. */
#ifndef TESTS_FAULTS_SCENES_H
#define TESTS_FAULTS_SCENES_H

#include "faults/sweep.h"

#define ONE " -S 1b --parallel 1"
#define TWO " -S 1b --parallel 2"
#define BY_KEY "sort -s -k1,1"

#define SCENE(name, ...)                                                                           \
    Test(faults, name)                                                                             \
    {                                                                                              \
        sweep(&(struct scene){.arguments = __VA_ARGS__});                                          \
    }

#endif
