/* Takes a program's calls of a function through `ld --wrap`. The Makefile's WRAPS does the rest. */
#ifndef TESTS_SUPPORT_WRAP_WRAP_H
#define TESTS_SUPPORT_WRAP_WRAP_H

/* Declares real_NAME(), and begins the definition of wrap_NAME(). */
#define WRAPPER(type, name, parameters)                                                            \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters

#endif
