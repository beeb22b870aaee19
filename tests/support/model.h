/* Random records, and a plain stable sort of them to hold the engine against. */
#ifndef TESTS_MODEL_H
#define TESTS_MODEL_H

#include "base/record_buffer.h"
#include "sort/order.h"
#include "support/support.h"

/*
 * Appends records whose keys have one shape, picked by the seed: random, few, equal, ascending,
 * descending, long shared prefixes, prefixes of one another. Values end with a newline.
 */
void model_generate(uint64_t *seed, size_t count, size_t longest_value, struct record_buffer *out);
/* One of the orders that the engine knows, a comparator included. */
struct order model_order(uint64_t *seed);
/* The ordinals in order, by qsort(). The caller frees them. */
uint32_t *model_sort(const struct order *order, const struct records *records);
/* Written without order_compare(). */
int model_compare(const struct order *order, const struct records *records, uint32_t a, uint32_t b);

#endif
