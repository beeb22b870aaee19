/*
 * Each kind of unusual input in a table of many chunks, through every command, against a clean
 * twin.
 *
 * A file's chunks, its probe and its pieces all end at multiples of 4 KiB. From the end of the
 * probe on, an odd record lies across each of those, so a look at the start alone does not find
 * one.
 */
#include <stdio.h>

#include "misreads/trial.h"
#include "source/source.h"

SANDBOX_SUITE(misreads_at_edges);

#define FIRST_EDGE (SOURCE_PROBE_BYTES / IO_ALIGN)
#define FILLERS_PER_EDGE 4
#define ODD_RECORDS 90
#define ODD_COUNT NUMBER(90)
#define FIRST_ODD_LINE LINE(66) /* under a header */
_Static_assert(1 + FIRST_EDGE * FILLERS_PER_EDGE + 1 == 66, "FIRST_ODD_LINE");

enum {
    SORT = 1,
    REDUCE = 2,
    PARTITION = 4,
    JOIN = 8 | 16,
    SHUF = 32,
    READ_AMOUNTS = SORT | REDUCE | PARTITION,
    READ_KEYS = READ_AMOUNTS | JOIN,
};

/* In the order of those bits. The right table is small and has no odd records, but their keys. */
static const char *const commands[] = {
    "faro sort --by $amount:n,$key --stats ../stats left*",
    "faro reduce --by $key --count --sum $amount --sorted left*",
    "faro partition -n 3 --by $key --sort-by $amount:n -o out left* && command faro cat out",
    "faro join --by $key --how left --sorted left* right*",
    "faro join --by $key --how right --sorted right* left*",
    "faro shuf --seed 7 left*",
};

/* In a record, % stands for a key of its own, and ^ for the edge. */
struct shape {
    const char *suffix, *preamble, *filler;
    const char *columns;      /* sets $key and $amount */
    const char *twin_options; /* the twin's name has no suffix */
};

struct kind {
    struct shape shape;
    const char *odd;
    struct reaction reaction;
    const char *options;
    const char *save, *clean; /* filters that make the input and its twin of the table */
    bool kept;                /* odd records come out as they are, so `clean` must follow faro */
    unsigned commands;        /* or all of them */
    const char *command;      /* in their place */
};

static void put_record(FILE *file, const char *record, const char *key)
{
    for (; *record; record++)
        if (*record == '%')
            fputs(key, file);
        else if (*record != '^')
            fputc(*record, file);
}

/* Long keys make reduce spill too. They are not in order. */
static void put_filler(FILE *file, const char *filler, size_t number, size_t bytes)
{
    char key[IO_ALIGN];
    size_t size = bytes - strlen(filler) + 1;
    memset(key, 'x', size);
    key[sprintf(key, "key%zu", number * 7919 % 10007)] = 'x';
    key[size] = '\0';
    put_record(file, filler, key);
}

static void write_tables(const struct shape *shape, const char *odd)
{
    FILE *left = fopen("left", "w"), *right = fopen("right", "w");
    cr_assert(left && right);
    fputs(shape->preamble, left);
    fputs(shape->preamble, right);
    for (size_t edge = 1; edge < FIRST_EDGE + ODD_RECORDS; edge++) {
        char key[32];
        size_t before = strcspn(odd, "^"), key_bytes = sprintf(key, "odd%zu", edge);
        before += memchr(odd, '%', before) ? key_bytes - 1 : 0;
        /* Exact at the probe's and the first piece's end; elsewhere it may be a byte off. */
        size_t start = edge * IO_ALIGN - before + edge % 3 - 1;
        for (size_t rest = FILLERS_PER_EDGE; rest; rest--)
            put_filler(left, shape->filler, edge * FILLERS_PER_EDGE + rest,
                       (start - ftell(left)) / rest);
        if (edge >= FIRST_EDGE)
            put_record(left, odd, key);
        put_record(right, shape->filler, key);
    }
    cr_assert(fclose(left) == 0 && fclose(right) == 0);
}

/* Where io_uring is refused, or a sanitizer has fewer settings, the back end may be the other. */
static const char *flags_for(bool spills, faro_io io, size_t turn)
{
    size_t count;
    const struct setting *all = settings(&count), *best = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct setting *setting = &all[(turn + i) % count];
        if (setting->spills == spills && (!best || best->options.io != io))
            best = setting;
    }
    return (best ?: all)->flags;
}

/* Runs in memory and with spills. The next turn has the other back end, and swaps file and pipe. */
static void try_command(const struct kind *kind, const char *command, size_t turn)
{
    char script[1000];
    snprintf(script, sizeof script, "%s; { %s; }%s%s", kind->shape.columns, command,
             kind->kept ? " | " : "", kind->kept ? kind->clean : "");
    struct trial trial = {"twin", false, "--quiet", kind->shape.twin_options, script};
    const struct reaction *reaction = &kind->reaction;
    char *expected = NULL;
    if (reaction->verdict != REFUSES || reaction->remedy[0]) {
        cr_assert(trial_run(&trial, "") == 0 && strlen(shell_out()) > ODD_RECORDS, "%s\n%s",
                  shell_command(), shell_err());
        expected = strdup(shell_out());
    }

    for (size_t spills = 0; spills < 2; spills++) {
        faro_io io = (turn + spills) % 2 ? FARO_IO_URING : FARO_IO_SYNC;
        bool piped = (turn + turn / 2 % 2 * spills) % 2;
        trial = (struct trial){"in", piped, flags_for(spills, io, turn), kind->options, script};
        assert_reaction(&trial, reaction, reaction->remedy[0] ? NULL : expected, expected);
        if (spills && expected && command == commands[0])
            cr_assert_gt(stats_number("stats", "spills"), 0, "%s", trial.flags);
        if (reaction->verdict == REJECTS)
            assert_shell("grep -vxFf twin/left left | sort > odd && sort rejects | cmp - odd");
    }
    free(expected);
}

static void try_kind(const struct kind *kind, size_t turn)
{
    write_tables(&kind->shape, kind->odd);
    assert_shell("mkdir in twin; for f in left right; do "
                 "{ %s; } < $f > in/$f%s && { %s; } < $f > twin/$f || exit; done",
                 kind->save ?: "cat", kind->shape.suffix, kind->clean ?: "cat");
    /* A lone command has two turns, so that it meets both back ends. */
    for (size_t end = turn + 2; turn < end;)
        for (size_t i = 0; i < (kind->command ? 1 : COUNT_OF(commands)); i++)
            if (!kind->commands || kind->commands >> i & 1)
                try_command(kind, kind->command ?: commands[i], turn++);
}

#define KIND(name, ...)                                                                            \
    Test(misreads_at_edges, name)                                                                  \
    {                                                                                              \
        try_kind(&(struct kind){.shape = __VA_ARGS__}, __LINE__);                                  \
    }

#define NAMED "key=key amount=amount"
#define NUMBERED "key=1 amount=2"
#define CSV_UNDER(preamble)                                                                        \
    ".csv", preamble "note,key,amount\n", "plain,%,7\n", NAMED, "--format csv"
#define CSV CSV_UNDER("")
#define SEMICOLONS_UNDER(preamble)                                                                 \
    ".csv", preamble "note;key;amount\n", "a,b;%;7\n", NAMED, "--format csv -t ';'"
#define TSV(suffix) suffix, "note\tkey\tamount\n", "plain\t%\t7\n", NAMED, "--header"
#define TSV_UNDER(preamble, options) ".txt", preamble, "%\t7\n", NUMBERED, options
#define JSON(suffix) suffix, "", "{\"key\":\"%\",\"amount\":7}\n", NAMED, "--format jsonl"

/* ---- Line ends, encodings and separators ---- */

KIND(crlf, {".csv", "note,key,amount\r\n", "plain,%,7\r\n", NAMED, "--format csv"}, "odd,%,2\r^\n",
     .clean = "tr -d '\\r'", .kept = true)
KIND(cr, {CSV}, "\"a,b\",%,2\n^", .save = "tr '\\n' '\\r'")
KIND(cr_and_a_last_lf, {CSV}, "odd,%,2^\n", .save = "head -c -1 | tr '\\n' '\\r'; echo",
     .commands = SORT | REDUCE)
KIND(cr_in_tsv, {TSV(".tsv")}, "odd\t%\t2^\n", .options = "--header", .save = "tr '\\n' '\\r'",
     .commands = PARTITION | SHUF)

/* After the mark, the edge parts a surrogate pair. */
#define PAIR "sed 's/@@/😀/'"
KIND(utf16, {CSV}, "@@^,%,2\n", .clean = PAIR,
     .save = "printf '\\xff\\xfe'; " PAIR " | iconv -f UTF-8 -t UTF-16LE")
/* In CP932, the second byte of this character is a backslash. */
#define KANJI "sed 's/@@/表/'"
KIND(named_encoding, {CSV}, "\"@^@\",%,2\n", .options = "--encoding CP932", .clean = KANJI,
     .save = KANJI " | iconv -f UTF-8 -t CP932", .commands = SORT | REDUCE)

KIND(sep_line, {SEMICOLONS_UNDER("sep=;\n")}, "\"a;b\"^;%;2\n", .clean = "sed 1d")
KIND(semicolons, {SEMICOLONS_UNDER("")}, "\"a;b\"^;%;2\n", .commands = REDUCE | JOIN)
KIND(tabs, {TSV(".csv")}, "a,b^\t%\t2\n", .commands = SORT | PARTITION)
KIND(semicolons_without_a_header,
     {".csv", "", "%;7;1,5\n", NUMBERED, "--format csv --no-header -t ';'"}, "%^;2;2,5\n",
     {WARNS, .remedy = {WITH_VALUE(" -t")}}, "--no-header", .commands = READ_KEYS)
KIND(no_tab, {".txt", "", "% 7 get\n", NUMBERED, "-t ' '"}, "%^ 2 put\n",
     {WARNS_OR_REFUSES, .remedy = {WITH_VALUE(" -t")}}, .commands = READ_KEYS)

/* ---- Quotes ---- */

#define ESCAPE                                                                                     \
    {REFUSES, {FIRST_ODD_LINE}, {"--escape '\\\\'"}}, .clean = "sed 's/\\\\\"/\"\"/g'", .kept = true
KIND(escape_shifts_a_column, {CSV}, "\"say \\^\"hi, you\\\"\",%,2\n", ESCAPE, .commands = READ_KEYS)
KIND(escape_shifts_an_end, {CSV}, "\"a \\^\"b\nc\\\" d\",%,2\n", ESCAPE,
     .commands = PARTITION | SHUF)
KIND(escaped_escape, {CSV}, "\"C:\\^\\\",%,2\n", .options = "--escape '\\'",
     .commands = SORT | SHUF)
KIND(quoted_tsv, {TSV(".tsv")}, "\"top^\nend\"\t%\t2\n",
     {WARNS_OR_REFUSES, .remedy = {"--format csv", WITH_VALUE(" -t")}}, "--header",
     .clean = "sed '/\"top$/{N;s/\\n/ /}'", .kept = true, .commands = SORT | REDUCE | SHUF)

/* ---- Titles, headers and comments ---- */

KIND(title, {CSV_UNDER("Stock list, May\n")}, "odd,%,2^\n",
     {WARNS_OR_REFUSES, .remedy = {WITH_VALUE("--skip-lines")}}, .clean = "sed 1d")
KIND(no_header, {".csv", "", "%,7\n", NUMBERED, "--format csv --no-header"}, "%,2^\n",
     {WARNS, .remedy = {"--no-header"}}, .commands = READ_AMOUNTS)
KIND(tsv_header, {TSV_UNDER("key\tamount\n", "--header")}, "%\t2^\n",
     {REFUSES, .remedy = {"--header"}}, .commands = READ_AMOUNTS)

#define VCF TSV_UNDER("##fileformat=VCFv4.2\n#CHROM\tPOS\tAda\n", "--comment '#'")
KIND(vcf_without_comment, {VCF}, "%\t2^\n", {WARNS_OR_REFUSES, .remedy = {WITH_VALUE("--comment")}},
     .commands = READ_AMOUNTS | SHUF)
KIND(vcf_samples_differ, {VCF}, "%\t2^\n", {REFUSES, {"#CHROM"}},
     .command = "sed s/Ada/Bob/ right* > bob && faro shuf --comment '#' left* bob")
KIND(two_comment_prefixes, {TSV_UNDER("track x\n#c\n", "--comment '#'")}, "%\t2^\n",
     .options = "--comment track --comment '#'", .clean = "sed 's/^track/#/'", .kept = true,
     .commands = SORT | PARTITION | SHUF)
KIND(late_comments, {".gff", "#h\n", "c\t%\t7\n", "key=2 amount=3", "--comment '#'"}, "^#%\n",
     {WARNS_OR_REFUSES, .remedy = {"--all-comments"}}, "--comment '#'",
     .clean = "sort -s -k1.1,1.1", .commands = READ_AMOUNTS | SHUF)

/* ---- Records that would be cut as lines ---- */

#define AS_FORMAT WARNS, .remedy = {WITH_VALUE("--format")}
KIND(csv_as_lines, {CSV}, "\"a^\nb\",%,2\n", {AS_FORMAT},
     .command = "faro shuf --seed 7 -o out.csv < left* && cat out.csv")
KIND(fastq_as_lines, {"", "", "@%\nACGT\n+\nIIII\n", NUMBERED, "--format lines:4"},
     "@%\nAC\n+\n^@I\n", {AS_FORMAT}, .commands = SHUF)

/* ---- Blank, wide and broken rows ---- */

KIND(one_column_with_nulls, {".csv", "key\n", "%\n", NAMED, "--format csv"}, "^\n",
     {WARNS, {ODD_COUNT}, {"--null ''"}}, .clean = "sed 's/^$/null/'", .kept = true,
     .command = "faro shuf --seed 7 left*")
#define DROP_BLANKS .clean = "sed '/^ *$/d'"
KIND(blanks_in_csv, {CSV}, " ^ \n", DROP_BLANKS, .commands = READ_KEYS)
KIND(blanks_in_json_lines, {JSON(".jsonl")}, " ^ \n", DROP_BLANKS, .commands = SORT | REDUCE)
KIND(blank_lines_in_tsv, {TSV(".tsv")}, "^\n", DROP_BLANKS, .commands = READ_KEYS)

KIND(empty_rows, {CSV}, ",^,\n", {WARNS, {FIRST_ODD_LINE, ODD_COUNT, "--rejects"}},
     .commands = READ_AMOUNTS | SHUF)
KIND(empty_rows_in_tsv, {TSV(".tsv")}, "\t\t^\r\n", {WARNS, {FIRST_ODD_LINE, ODD_COUNT}},
     .commands = SORT | REDUCE)
KIND(empty_rows_rejected, {CSV}, ",,^\n", {REJECTS, {ODD_COUNT}}, "--rejects ../rejects",
     .clean = "sed /^,,$/d", .commands = READ_KEYS)

KIND(wide_rows, {CSV}, "odd,%,2^,more\n", {WARNS, {FIRST_ODD_LINE, ODD_COUNT, "--rejects"}},
     .clean = "sed s/,more//", .kept = true, .commands = READ_AMOUNTS)
#define REJECTED {REJECTS, {ODD_COUNT}}, "--rejects ../rejects", .clean = "sed /bad/d"
KIND(wide_rows_rejected, {CSV}, "bad,%,2^,more\n", REJECTED, .commands = READ_KEYS)
KIND(text_for_numbers_rejected, {CSV}, "odd,%,b^ad\n", REJECTED, .commands = READ_AMOUNTS)
KIND(broken_json_rejected, {JSON(".jsonl")}, "{\"key\":\"bad%^\n", REJECTED, .commands = READ_KEYS)

/* ---- Keys that are missing ---- */

KIND(missing_keys, {JSON(".jsonl")}, "{\"k^ex\":null,\"amount\":2}\n",
     {WARNS, {"left\\.jsonl", ODD_COUNT}}, .clean = "sed s/kex/key/", .kept = true,
     .commands = SORT | PARTITION | JOIN)
KIND(misspelt_key, {JSON(".jsonl")}, "{\"k^ey\":\"%\"}\n", {REFUSES, {"Key", "['\" ]key\\b"}},
     .command = "faro sort -u --by Key left*")
KIND(empty_keys, {CSV}, "%,^,2\n", {WARNS, .remedy = {"--null ''"}}, .clean = "sed /,,/d",
     .command = "faro join --by key left* $from/left* | cut -c-20 | sort")

/* ---- Numbers ---- */

KIND(na, {CSV}, "odd,%,N^A\n", .clean = "sed s/,NA/,/", .kept = true, .commands = READ_AMOUNTS)
KIND(thousands, {CSV}, "odd,%,\"1,^326.26\"\n",
     {REFUSES, {FIRST_ODD_LINE}, {WITH_VALUE("--number-format")}},
     .clean = "sed 's/\"1,326.26\"/1326.26/'", .kept = true, .commands = READ_AMOUNTS)
KIND(thousands_under_g, {CSV}, "odd,%,\"1,^326.26\"\n",
     {WARNS, .remedy = {WITH_VALUE("--number-format")}}, .clean = "sed 's/\"1,326.26\"/1326.26/'",
     .kept = true, .command = "faro sort --by amount:g left*")
KIND(nan, {JSON(".jsonl")}, "{\"loss\":[N^aN,-Infinity],\"key\":\"%\",\"amount\":2}\n",
     .clean = "sed s/NaN,-Infinity//", .kept = true, .commands = READ_KEYS)
KIND(json_lines_named_json, {JSON(".json.gz")}, "{\"key\":\"%\",\"amount\":2}^\n",
     .save = "gzip -1", .commands = READ_KEYS)
KIND(quetta, {TSV_UNDER("", "")}, "%\t2^Q\n", .clean = "sed s/2Q/9Y/", .kept = true,
     .command = "faro sort -k2,2h left*")
