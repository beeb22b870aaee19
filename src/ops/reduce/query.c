#include "ops/reduce/query.h"

#include <stdio.h>

const struct function_traits function_traits[] = {
    [FUNCTION_COUNT] = {"count", "count", ITEM_COUNT, 0},
    [FUNCTION_SUM] = {"sum", "sum", ITEM_SUM, 0},
    [FUNCTION_MEAN] = {"mean", "mean", ITEM_SUM, 0},
    [FUNCTION_STDDEV] = {"stddev", "stddev", ITEM_MOMENTS, 0},
    [FUNCTION_MEDIAN] = {"median", "median", ITEM_QUANTILE, 0},
    [FUNCTION_QUANTILE] = {"quantile", "p", ITEM_QUANTILE, 0},
    [FUNCTION_MIN] = {"min", "min", ITEM_NUMBER, -1},
    [FUNCTION_MAX] = {"max", "max", ITEM_NUMBER, 1},
    [FUNCTION_FIRST] = {"first", "first", ITEM_TEXT, -1},
    [FUNCTION_LAST] = {"last", "last", ITEM_TEXT, 1},
    [FUNCTION_COUNT_DISTINCT] = {"count-distinct", "count_distinct", ITEM_DISTINCT, 0},
    [FUNCTION_SPELLING] = {"by", "", ITEM_TEXT, -1},
};

struct short_text function_option(enum function function)
{
    char name[24];
    snprintf(name, sizeof name, "{%s}", function_traits[function].option);
    return short_text_of(name);
}
