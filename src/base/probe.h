/* USDT probes, listed in docs/profiling.md. Each is a nop and a note in the ELF file. */
#ifndef BASE_PROBE_H
#define BASE_PROBE_H

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#define PROBE(name, first, second) DTRACE_PROBE2(faro, name, first, second)
#else
#define PROBE(name, first, second) ((void)(first), (void)(second))
#endif

#endif
