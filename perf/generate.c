/*
 * Prints a workload, which depends only on the arguments:
 *
 *     generate NAME ROWS KEYS SEED [answer]
 *
 * KEYS is how many hosts, words, customers or distinct lines there are to draw from, unless the
 * workload's function says otherwise. With `answer` it prints, in some order, what counting (words,
 * interval names) or joining (orders) must give.
 */
#include <math.h>
#include <stdio.h>

#include "tool.h"

#define ROW_BYTES_MAX 4096
#define RECORD_BYTES 100
#define RECORD_KEY_BYTES 10
#define PREFIX_BYTES 200
#define LONG_LINE_BYTES_MIN 1000000
#define LONG_LINE_BYTES_MAX 7000000
#define PRINTABLES 94
/* Identifiers start here, so that all have eight digits. */
#define FIRST_ID 10000000
/* Multiplying by a prime permutes the numbers below any count that it does not divide. */
#define PRIME 2654435761u

struct generator {
    uint64_t rows, keys, seed;
    bool answer;
    uint64_t row;
    uint64_t random;
    double log_span;
    char *at;
    char buffer[256 * KIB];
};

static uint64_t below(uint64_t *state, uint64_t bound)
{
    return (unsigned __int128)next_random(state) * bound >> 64;
}

/* A stream of its own for whatever must come out the same each time `key` is drawn. */
static uint64_t stream_of(const struct generator *g, uint64_t key)
{
    uint64_t state = ~g->seed ^ key << 24;
    return next_random(&state);
}

/* A rank from 0, with Zipf's law taken as the density 1/x, rounded to the nearest whole x. */
static uint64_t zipf(const struct generator *g, uint64_t *state)
{
    double uniform = (next_random(state) >> 11) * 0x1p-53;
    uint64_t rank = 0.5 * exp(uniform * g->log_span) - 0.5;
    return MIN(rank, g->keys - 1);
}

static void put_text(struct generator *g, const char *text)
{
    g->at = mempcpy(g->at, text, strlen(text));
}

static void put_number(struct generator *g, uint64_t number, char after)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = '0' + number % 10;
    while (number /= 10);
    g->at = mempcpy(g->at, first, digits + sizeof digits - first);
    *g->at++ = after;
}

/* Reads `fraction`, which is out of 2^64, as `count` digits in base `base`. */
static void put_digits(struct generator *g, uint64_t fraction, size_t count, char zero,
                       unsigned base)
{
    char *at = g->at;
    for (size_t i = 0; i < count; i++) {
        unsigned __int128 product = (unsigned __int128)fraction * base;
        at[i] = zero + (product >> 64);
        fraction = product;
    }
    g->at += count;
}

static void put_random(struct generator *g, uint64_t *state, size_t count, char zero, unsigned base)
{
    for (size_t done = 0; done < count; done += 8)
        put_digits(g, next_random(state), MIN(count - done, 8), zero, base);
}

static void put_letters(struct generator *g, uint64_t *state, size_t count)
{
    put_random(g, state, count, 'a', 26);
}

static void end_row(struct generator *g)
{
    *g->at++ = '\n';
}

static void flush(struct generator *g, size_t unless_free)
{
    size_t size = g->at - g->buffer;
    if (sizeof g->buffer - size > unless_free)
        return;
    if (fwrite(g->buffer, 1, size, stdout) != size || fflush(stdout) != 0)
        err(2, "cannot write");
    g->at = g->buffer;
}

static void put_record(struct generator *g, uint64_t key, uint64_t *state)
{
    put_digits(g, key, RECORD_KEY_BYTES, '!', PRINTABLES);
    put_random(g, state, RECORD_BYTES - RECORD_KEY_BYTES - 1, 'A', 26);
    end_row(g);
}

static void random_record(struct generator *g)
{
    put_record(g, next_random(&g->random), &g->random);
}

static void sorted_record(struct generator *g)
{
    put_record(g, UINT64_MAX / g->rows * g->row, &g->random);
}

/* Sorted runs of KEYS records, each of which spans all keys. */
static void run_record(struct generator *g)
{
    uint64_t step = UINT64_MAX / g->keys;
    put_record(g, step * (g->row % g->keys) + below(&g->random, step), &g->random);
}

static void reversed_record(struct generator *g)
{
    put_record(g, UINT64_MAX / g->rows * (g->rows - g->row), &g->random);
}

static void repeated_record(struct generator *g)
{
    uint64_t state = stream_of(g, below(&g->random, g->keys));
    put_record(g, next_random(&state), &state);
}

static void prefixed_record(struct generator *g)
{
    uint64_t state = stream_of(g, 0);
    put_letters(g, &state, PREFIX_BYTES);
    random_record(g);
}

/* Of KEYS bytes. */
static void sized_record(struct generator *g)
{
    if (g->keys > ROW_BYTES_MAX)
        errx(2, "a record has %d bytes at most", ROW_BYTES_MAX);
    put_random(g, &g->random, g->keys - 1, '!', PRINTABLES);
    end_row(g);
}

/* As long as a prefixed one. */
static void wide_record(struct generator *g)
{
    put_random(g, &g->random, PREFIX_BYTES, '!', PRINTABLES);
    random_record(g);
}

/* Letters of both cases. */
static void long_line(struct generator *g)
{
    uint64_t size =
        LONG_LINE_BYTES_MIN + below(&g->random, LONG_LINE_BYTES_MAX - LONG_LINE_BYTES_MIN);
    for (uint64_t done = 0; done < size; done += 8) {
        put_random(g, &g->random, MIN(size - done, 8), below(&g->random, 2) ? 'a' : 'A', 26);
        flush(g, ROW_BYTES_MAX);
    }
    end_row(g);
}

/* Records, with KEYS long lines spread evenly among them. */
static void mixed_line(struct generator *g)
{
    if ((g->row * g->keys + g->rows / 2) % g->rows < g->keys)
        long_line(g);
    else
        random_record(g);
}

/* Up to KEYS of the same letter, so that each line is a prefix of all longer ones. */
static void nested_line(struct generator *g)
{
    if (g->keys >= ROW_BYTES_MAX)
        errx(2, "a record has %d bytes at most", ROW_BYTES_MAX);
    size_t size = below(&g->random, g->keys + 1);
    memset(g->at, 'x', size);
    g->at += size;
    end_row(g);
}

static void put_interval_name(struct generator *g)
{
    put_text(g, "r");
    put_number(g, FIRST_ID + g->row * PRIME % g->rows, '\t');
}

static void interval(struct generator *g)
{
    if (g->answer) {
        put_interval_name(g);
        put_text(g, "1\n");
        return;
    }
    uint64_t start = below(&g->random, 240000000);
    put_text(g, "chr");
    put_number(g, 1 + below(&g->random, 22), '\t');
    put_number(g, start, '\t');
    put_number(g, start + 50 + below(&g->random, 950), '\t');
    put_interval_name(g);
    put_number(g, below(&g->random, 1000), '\t');
    put_text(g, below(&g->random, 2) ? "+\n" : "-\n");
}

static void put_url(struct generator *g)
{
    static const char *const domains[] = {".com/", ".com/", ".org/", ".net/"};
    uint64_t host = stream_of(g, zipf(g, &g->random));
    put_text(g, "https://www.");
    put_letters(g, &host, 5 + below(&host, 9));
    put_text(g, domains[below(&host, COUNT_OF(domains))]);
    put_letters(g, &g->random, 4 + below(&g->random, 9));
    put_text(g, "/");
    put_letters(g, &g->random, 8 + below(&g->random, 13));
}

static void url(struct generator *g)
{
    put_url(g);
    end_row(g);
}

/* No two ranks share a word: among the words of one length, this is a permutation. */
static void put_word(struct generator *g, uint64_t rank)
{
    unsigned wanted = 3 + (3 * rank + 3) % 7, length = 0;
    uint64_t words = 1;
    for (; length < wanted || words <= rank; length++)
        words *= 26;
    uint64_t number = ((rank + 1) * PRIME + (uint32_t)g->seed) % words;
    for (; length > 0; length--, number /= 26)
        *g->at++ = 'a' + number % 26;
}

static void word(struct generator *g)
{
    put_word(g, zipf(g, &g->random));
    end_row(g);
}

static void count_words(struct generator *g)
{
    uint64_t *counts = allocate_zeroed(g->keys, sizeof *counts);
    for (uint64_t row = 0; row < g->rows; row++)
        counts[zipf(g, &g->random)]++;
    for (uint64_t rank = 0; rank < g->keys; rank++) {
        if (!counts[rank])
            continue;
        put_word(g, rank);
        put_text(g, "\t");
        put_number(g, counts[rank], '\n');
        flush(g, ROW_BYTES_MAX);
    }
    free(counts);
}

/* Every fifth has the text of an earlier one. */
static void document(struct generator *g)
{
    put_text(g, "{\"id\":");
    put_number(g, FIRST_ID + g->row, ',');
    put_text(g, "\"url\":\"");
    put_url(g);
    put_text(g, "\",\"text\":\"");
    uint64_t texts = g->row - g->row / 5;
    uint64_t state = stream_of(g, g->row % 5 == 4 ? below(&g->random, texts) : texts);
    for (const char *end = g->at + 1000 + below(&state, 2000); g->at < end; *g->at++ = ' ')
        put_word(g, zipf(g, &state));
    g->at--;
    put_text(g, "\"}\n");
}

#define CUSTOMER_COLUMNS "name,city,country\n"

static void put_customer_details(struct generator *g, uint64_t customer)
{
    uint64_t state = stream_of(g, customer);
    put_letters(g, &state, 15);
    put_text(g, ",");
    put_letters(g, &state, 10);
    put_text(g, ",");
    put_random(g, &state, 2, 'A', 26);
    end_row(g);
}

static void customer(struct generator *g)
{
    if (g->row == 0)
        put_text(g, "customer_id," CUSTOMER_COLUMNS);
    uint64_t number = g->row * PRIME % g->rows;
    put_number(g, FIRST_ID + number, ',');
    put_customer_details(g, number);
}

static void put_order(struct generator *g, unsigned hot_percent, unsigned hot_customers)
{
    if (g->row == 0) {
        put_text(g, "order_id,customer_id,amount,quantity");
        put_text(g, g->answer ? "," CUSTOMER_COLUMNS : "\n");
    }
    uint64_t number = below(&g->random, 100) < hot_percent
                          ? (1 + below(&g->random, hot_customers)) * g->keys / (hot_customers + 1)
                          : below(&g->random, g->keys);
    put_number(g, FIRST_ID + g->row, ',');
    put_number(g, FIRST_ID + number, ',');
    put_number(g, 100 + below(&g->random, 900), '.');
    put_random(g, &g->random, 2, '0', 10);
    put_text(g, ",");
    put_number(g, 10 + below(&g->random, 90), g->answer ? ',' : '\n');
    if (g->answer)
        put_customer_details(g, number);
}

static void order(struct generator *g)
{
    put_order(g, 20, 100);
}

static void uniform_order(struct generator *g)
{
    put_order(g, 0, 0);
}

static void skewed_order(struct generator *g)
{
    put_order(g, 50, 1);
}

static const struct workload {
    const char *name;
    void (*put_row)(struct generator *g);
} workloads[] = {
    {"records", random_record},
    {"sorted", sorted_record},
    {"runs", run_record},
    {"reversed", reversed_record},
    {"repeated", repeated_record},
    {"prefixed", prefixed_record},
    {"wide", wide_record},
    {"sized", sized_record},
    {"long", long_line},
    {"mixed", mixed_line},
    {"nested", nested_line},
    {"intervals", interval},
    {"urls", url},
    {"words", word},
    {"documents", document},
    {"customers", customer},
    {"orders", order},
    {"uniform-orders", uniform_order},
    {"skewed-orders", skewed_order},
};

static const struct workload *workload_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    errx(2, "no workload is called '%s'", name);
}

int main(int argc, char **argv)
{
    static struct generator g;
    g.answer = argc == 6 && strcmp(argv[5], "answer") == 0;
    if (argc != 5 + g.answer)
        errx(2, "usage: generate NAME ROWS KEYS SEED [answer]");
    const struct workload *workload = workload_named(argv[1]);
    g.rows = number_argument(argv[2]);
    g.keys = number_argument(argv[3]);
    g.random = g.seed = number_argument(argv[4]);
    if (!g.keys || g.keys >= PRIME || g.rows >= PRIME)
        errx(2, "ROWS and KEYS must be below %u, and KEYS above 0", PRIME);
    g.log_span = log(2.0 * g.keys + 1);
    g.at = g.buffer;

    if (g.answer && workload->put_row == word) {
        count_words(&g);
    } else {
        for (; g.row < g.rows; g.row++) {
            workload->put_row(&g);
            flush(&g, ROW_BYTES_MAX);
        }
    }
    flush(&g, sizeof g.buffer);
    return 0;
}
