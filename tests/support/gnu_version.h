/* faro sorts as GNU coreutils 9.1 does. Other releases differ in two corners (docs/sort.md). */
#ifndef TESTS_SUPPORT_GNU_VERSION_H
#define TESTS_SUPPORT_GNU_VERSION_H

#include "support/support.h"

/* Takes those corners out of `text`, unless the installed sort is 9.1. Says if it has had to. */
static inline bool avoid_other_gnu_orders(uint8_t *text, size_t size, bool by_version)
{
    static int differs = -1;
    if (differs < 0)
        differs = shell("sort --version | grep 'coreutils) 9\\.1$'") != 0;
    for (size_t i = 0; differs && i < size; i++) {
        if (text[i] == 0x80)
            text[i] = 0x81;
        else if (text[i] == '.' && by_version)
            text[i] = '_';
    }
    return differs;
}

#endif
