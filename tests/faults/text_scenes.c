/* The text formats, the codecs of files and the options for reading, with a fault at each call. */
#include "faults/scenes.h"
#include "support/locales.h"

/* Table a with a byte-order mark, a header, CRLF, and a quoted newline in each row. */
#define AS_CSV                                                                                     \
    "awk 'BEGIN {printf \"\\357\\273\\277k,l,n,t\\r\\n\"} "                                        \
    "{printf \"%s,%s,%s,\\\"%s\\n\\\"\\r\\n\", $1, $2, $3, $4}'"
#define AS_JSONL                                                                                   \
    "awk '{printf \"{\\\"u\\\":{\\\"k\\\":%s},\\\"n\\\":%s,\\\"t\\\":\\\"%s\\\"}\\n\", $1, $3, "   \
    "$4}'"
#define AS_FASTA "awk '{print \">\" $1, $3; print substr($4, 1, 60); print substr($4, 61)}'"
#define AS_FIXED "awk '{printf \"%s%s\", $1, $4}'"

SCENE(csv, "sort --by k:n a.csv" TWO, BY_KEY " a | " AS_CSV, "<a " AS_CSV " >a.csv")
SCENE(jsonl, "uniq --by u.k a.jsonl" TWO, "awk '!seen[$1]++' a | " AS_JSONL,
      "<a " AS_JSONL " >a.jsonl")
SCENE(fasta, "shuf --seed 7 a.fasta" TWO, "faro shuf --seed 7 a | " AS_FASTA,
      "<a " AS_FASTA " >a.fasta")
SCENE(fixed, "sort --format fixed:116 --by 0+4 a.bin" TWO, BY_KEY " a | " AS_FIXED,
      "<a " AS_FIXED " >a.bin")

SCENE(xz_bzip2_lz4_inputs, "sort a.xz b.bz2 a.lz4" TWO, "sort a b a",
      "xz -0k a; bzip2 -1k b; lz4 -q -B4 a a.lz4")
#define SHARDS(suffix) "sort --shards 2 --suffix " suffix " -o o/out a" TWO, "sort a"
SCENE(xz_output, SHARDS(".xz"))
SCENE(bzip2_output, SHARDS(".bz2"))
SCENE(lz4_output, SHARDS(".lz4"))

SCENE(select, "sort --by 1 --select 4,1 a" TWO, BY_KEY " a | awk -v OFS='\\t' '{print $4, $1}'")
SCENE(rejects, "sort --by u.k:n --rejects rejected --quiet a.jsonl" TWO, BY_KEY " a | " AS_JSONL,
      "<a " AS_JSONL " | sed '100~100a{bad' >a.jsonl",
      .check = "grep '^{bad' a.jsonl | cmp - rejected")
SCENE(encoding, "sort --encoding UTF-16LE wide" TWO, "sort a", "iconv -t UTF-16LE a >wide")

Test(faults, locale)
{
    require_locales();
    sweep(&(struct scene){"sort --locale en_US.UTF-8 mixed" TWO, "LC_ALL=en_US.UTF-8 sort mixed",
                          .prepare = "cut -f 4 a | tr ab AB >mixed"});
}

SCENE(job_uniq, "library iterate uniq --by=1 a", "awk '!seen[$1]++' a")
SCENE(job_cat, "library iterate cat --select=2 set", "faro cat set | cut -f 2",
      "faro partition -n 2 --by 1 -o set a", .no_spills = true)
SCENE(job_mapreduce, "library run mapreduce --mapper=cat --reducer=cat --output=o/out a",
      BY_KEY " a")
