/* Small files as people have them, each with its right answer. edges_test.c has them at scale. */
#include "misreads/trial.h"

SANDBOX_SUITE(misreads);

struct example {
    const char *files; /* commands that make them; `put NAME TEXT` takes printf's escapes */
    const char *command;
    struct reaction reaction;
    const char *prints, *remedied;
    bool no_pipes;
};

static void try_example(const struct example *example, size_t number)
{
    assert_shell("set -e; put() { printf -- \"$2\" > $1; }; mkdir in; cd in; %s", example->files);
    size_t count;
    const struct setting *all = settings(&count);
    struct trial trial = {.directory = "in", .command = example->command};
    for (size_t way = 0; way < 2; way++) {
        trial.flags = all[(number + way * count / 2) % count].flags;
        trial.piped = way && !example->no_pipes;
        assert_reaction(&trial, &example->reaction, example->prints, example->remedied);
    }
    if (example->reaction.verdict == WARNS) {
        trial.options = "--quiet";
        assert_reaction(&trial, &(struct reaction){READS}, example->prints, NULL);
    }
}

#define EXAMPLE(name, make, ...)                                                                   \
    Test(misreads, name)                                                                           \
    {                                                                                              \
        try_example(&(struct example){.files = make, .command = __VA_ARGS__}, __LINE__);           \
    }

/* Prints the names of the folders that partition makes. */
#define FOLDERS(arguments)                                                                         \
    "faro partition --partitioner value -o out " arguments " && cd out && ls -d */"
/* Prints the records of a shuffle in order, with a header first. */
#define SHUFFLED(arguments) "faro shuf " arguments " | { IFS= read -r top; echo \"$top\"; sort; }"

/* ---- Line ends, encodings and separators ---- */

#define CR "put c.csv 'k,v\\rb,1\\ra,2\\n'"
EXAMPLE(cr_count, CR, "faro reduce --count c.csv", .prints = "count\n2\n")
EXAMPLE(cr_sort, CR, "faro sort --by k c.csv", .prints = "k,v\na,2\nb,1\n")
EXAMPLE(cr_standard_input, CR, "faro reduce --format csv --sum v < c.csv", .prints = "sum_v\n3\n")
EXAMPLE(cr_in_one_input_of_two, CR "; put d.csv 'k,v\\nc,4\\n'", "faro reduce --sum v d.csv c.csv",
        .prints = "sum_v\n7\n")
EXAMPLE(cr_json_lines, "put c.jsonl '{\"v\":1}\\r{\"v\":2}\\r'", "faro reduce --sum v c.jsonl",
        .prints = "{\"sum_v\":3}\n")
EXAMPLE(cr_in_a_quoted_header_is_data, "put c.csv '\"k\\rey\",v\\nb,1\\na,2\\n'",
        "faro sort --by 1 c.csv", .prints = "\"k\rey\",v\na,2\nb,1\n")
EXAMPLE(cr_is_data_to_gnu_sort, CR, "faro sort c.csv", .prints = "k,v\rb,1\ra,2\n")

#define ENCODED(mark, encoding)                                                                    \
    "put u.csv '" mark "'; printf 'k,v\\né,1\\na,2\\n' | iconv -f UTF-8 -t " encoding " >> u.csv"
EXAMPLE(utf16_little_endian, ENCODED("\\xff\\xfe", "UTF-16LE"), "faro sort --by k u.csv",
        .prints = "k,v\na,2\né,1\n")
EXAMPLE(utf16_big_endian, ENCODED("\\xfe\\xff", "UTF-16BE"), "faro sort --by k u.csv",
        .prints = "k,v\na,2\né,1\n")
EXAMPLE(utf16_compressed, ENCODED("\\xff\\xfe", "UTF-16LE") "; gzip u.csv",
        "faro reduce --sum v u.csv.gz", .prints = "sum_v\n3\n")
EXAMPLE(utf16_joins_utf8, ENCODED("\\xff\\xfe", "UTF-16LE") "; put l.csv 'k,w\\né,7\\n'",
        "faro join --by k l.csv u.csv", .prints = "k,w,v\né,7,1\n")
EXAMPLE(utf16_without_a_mark, ENCODED("", "UTF-16LE"), "faro sort --by k u.csv",
        {REFUSES, .remedy = {WITH_VALUE("--encoding")}}, "", "k,v\na,2\né,1\n")
EXAMPLE(utf16_cut_short, ENCODED("\\xff\\xfe", "UTF-16LE") "; printf b >> u.csv",
        "faro sort --by k u.csv", {REFUSES, {"u\\.csv"}}, "")
EXAMPLE(utf16_is_data_to_gnu_sort, ENCODED("\\xff\\xfe", "UTF-16LE"),
        "sort $from/u.csv > ../gnu && faro sort u.csv | cmp - ../gnu", .prints = "")
EXAMPLE(latin1, ENCODED("", "LATIN1"), "faro sort --encoding LATIN1 --by k u.csv",
        .prints = "k,v\na,2\né,1\n")
EXAMPLE(unknown_encoding, ENCODED("", "LATIN1"), "faro sort --encoding KLINGON --by k u.csv",
        {REFUSES, {"KLINGON"}}, "")

EXAMPLE(sep_line, "put s.csv 'sep=;\\nk;v\\nb,c;1\\na;2\\n'", "faro sort --by k s.csv",
        .prints = "k;v\na;2\nb,c;1\n")
EXAMPLE(sep_line_on_the_right,
        "put l.csv 'k,w\\na,7\\n'; put s.csv 'sep=|\\r\\nk|v\\r\\na|1,5\\r\\n'",
        "faro join --by k l.csv s.csv", .prints = "k,w,v\na,7,\"1,5\"\n")
EXAMPLE(sep_line_in_quotes_and_capitals, "put s.csv '\"SEP=;\"\\nk;v,w\\nb;1\\na;2\\n'",
        "faro sort --by k s.csv", .prints = "k;v,w\na;2\nb;1\n")
EXAMPLE(bars, "put s.csv 'k|v\\nb,c|1\\na|2\\n'", "faro sort --by k s.csv",
        .prints = "k|v\na|2\nb,c|1\n")
EXAMPLE(semicolons, "put s.csv 'k;v\\nb;1,5\\na;2,5\\n'", "faro sort --by k s.csv",
        .prints = "k;v\na;2,5\nb;1,5\n")
EXAMPLE(semicolons_on_standard_input, "put s 'k;v\\nb;1\\na;2\\n'",
        "faro reduce --format csv --sum v < s", .prints = "sum_v\n3\n")
EXAMPLE(tabs, "put s.csv 'k\\tv\\nb,c\\t1\\na\\t2\\n'", "faro sort --by k s.csv",
        .prints = "k\tv\na\t2\nb,c\t1\n")
/* Read by the first one's separator, the second input's rows would be one field each. */
EXAMPLE(separators_that_differ, "put a.csv 'k,v\\na,1\\n'; put b.csv 'k;v\\na;2\\n'",
        "faro reduce --by k --count a.csv b.csv", {REFUSES, {"b\\.csv", "separator"}}, "")
EXAMPLE(separators_that_differ_without_a_header, "put a.csv 'a,1\\n'; put b.csv 'a;2\\n'",
        "faro reduce --no-header --by 1 --count a.csv b.csv", {REFUSES, {"b\\.csv", "separator"}},
        "")
EXAMPLE(space_after_the_separator, "put s.csv 'v, k\\n1, a\\n'; put r.csv 'k\\na\\n'",
        "faro join --by k --how semi s.csv r.csv", {WARNS, {"space", "2:b"}}, "v, k\n")
EXAMPLE(space_in_the_rows_only, "put s.csv 'v,k\\n1, a\\n'; put r.csv 'k\\na\\n'",
        "faro join --by k --how semi s.csv r.csv", {WARNS, {"space", "2:b"}}, "v,k\n")
EXAMPLE(space_without_a_header, "put s.csv '1, a\\n'; put r.csv '2,a\\n'",
        "faro join --no-header --by 2 --how semi s.csv r.csv", {WARNS, {"space", "2:b"}}, "")
EXAMPLE(space_before_a_time, "put s.csv 'v,k\\n1, 2024\\n'", "faro sort --by k:t s.csv", {READS})
EXAMPLE(space_after_the_separator_ignored, "put s.csv 'v, k\\n1, a\\n'; put r.csv 'v,k\\n2,a\\n'",
        "faro join --by 2:b --how semi s.csv r.csv", .prints = "v, k\n1, a\n")

#define EUROPEAN "put eu.csv 'Oslo;1,5\\nOslo;2,5\\n'"
EXAMPLE(semicolons_without_a_header, EUROPEAN,
        "faro reduce --no-header --by 1 --count --sorted eu.csv",
        {WARNS, .remedy = {WITH_VALUE(" -t")}}, "Oslo;1,1\nOslo;2,1\n", "Oslo;2\n")

#define LOG "put log.txt 'u1 get /b\\nu1 get /a\\n'"
EXAMPLE(
    no_tab_partition, LOG,
    "faro partition -n 4 --by 1 --files -o out log.txt && find out -name 'part*' -size +0 | wc -l",
    {WARNS, {"tab"}, {WITH_VALUE(" -t")}}, .remedied = "1\n")
EXAMPLE(no_tab_reduce, LOG, "faro reduce --by 1 --count --sorted log.txt",
        {WARNS, {"tab"}, {WITH_VALUE(" -t")}}, "u1 get /a\t1\nu1 get /b\t1\n", "u1 2\n")
EXAMPLE(no_tab_sort, LOG, "faro sort -u --by 1 log.txt", {WARNS, {"tab"}, {WITH_VALUE(" -t")}},
        "u1 get /a\nu1 get /b\n", "u1 get /b\n")
EXAMPLE(no_tab_join, LOG "; put users.txt 'u1 Ada\\n'",
        "faro join --by 1 --sorted log.txt users.txt", {WARNS, {"tab"}, {WITH_VALUE(" -t")}}, "",
        "u1 get /b Ada\nu1 get /a Ada\n")

/* ---- Quotes ---- */

#define SPARK "put s.csv 'text,k\\n\"say \\\\\"hi, you\\\\\"\",a\\n'"
#define ESCAPE REFUSES, .says = {"s\\.csv:2"}, .remedy = {"--escape '\\\\'"}
EXAMPLE(escape_partition, SPARK, FOLDERS("--by k s.csv"), {ESCAPE}, "", "k=a/\n")
EXAMPLE(escape_reduce, SPARK, "faro reduce --by k --count s.csv", {ESCAPE}, "", "k,count\na,1\n")
EXAMPLE(escape_join, SPARK "; put l.csv 'k\\na\\n'", "faro join --by k --how semi l.csv s.csv",
        {ESCAPE}, .remedied = "k\na\n")
EXAMPLE(escape_hides_a_closing_quote, "put s.csv 'text,k\\n\"5\\\\\"\",b\\n\"x\",a\\n'",
        "faro sort --by k s.csv", {ESCAPE}, "", "text,k\n\"x\",a\n\"5\\\"\",b\n")
EXAMPLE(escape_moves_a_records_end, "put s.csv 'text,k\\n\"a \\\\\"b\\nc\\\\\" d\",e\\n'",
        "faro reduce --count s.csv", {ESCAPE}, "", "count\n1\n")
EXAMPLE(escape_is_no_part_of_the_value,
        SPARK "; put r.csv 'text\\n\"s\\\\ay \\\\\"hi, you\\\\\"\"\\n'",
        "faro join --escape '\\' --by text --how semi s.csv r.csv | wc -l", .prints = "2\n")
EXAMPLE(escape_is_remembered_by_a_dataset, SPARK,
        "faro partition --escape '\\' -n 2 --by k -o out s.csv && faro reduce --by k --count out",
        .prints = "k,count\na,1\n")
EXAMPLE(backslash_may_end_a_field, "put w.csv 'path,k\\n\"D:\\\\\",b\\n\"C:\\\\\",a\\n'",
        "faro sort --by k w.csv", .prints = "path,k\n\"C:\\\",a\n\"D:\\\",b\n")

#define SHEET "put t.tsv 'id\\tnote\\n1\\t\"top\\nend\"\\n2\\tok\\n'"
#define AS_CSV .remedy = {"--format csv", WITH_VALUE(" -t")}
EXAMPLE(quoted_tsv_shuf, SHEET, "faro shuf --header --seed 7 t.tsv | grep -A1 top", {WARNS, AS_CSV},
        .remedied = "1\t\"top\nend\"\n")
EXAMPLE(quoted_tsv_count, SHEET, "faro reduce --header --count t.tsv", {WARNS, AS_CSV},
        "count\n3\n", "count\n2\n")

#define QUOTED_TSV "put q.tsv '\"k\"\\t\"v\"\\n\"b\"\\t\"x\\ty\"\\n\"a\"\\t\"z\"\\n'"
EXAMPLE(quoted_names_in_tsv, QUOTED_TSV, FOLDERS("--by k q.tsv"), .prints = "k=a/\nk=b/\n")
EXAMPLE(quoted_names_in_tsv_sort, QUOTED_TSV, "faro sort --by v:r q.tsv",
        .prints = "\"k\"\t\"v\"\n\"a\"\t\"z\"\n\"b\"\t\"x\ty\"\n")
EXAMPLE(quoted_values_under_plain_names,
        "put q.tsv 'k\\tv\\n\"a\"\\t1\\n'; put r.tsv 'k\\tw\\na\\t3\\n'",
        "faro join --by k q.tsv r.tsv", {WARNS, AS_CSV}, "k\tv\tw\n", "k\tv\tw\n\"a\"\t1\t3\n")
EXAMPLE(quoted_values_in_tsv, "put q.tsv '\"a\"\\t1\\n\"b\"\\t2\\n'; put r.tsv 'a\\t3\\n'",
        "faro join --by 1 --how semi q.tsv r.tsv",
        {WARNS, .remedy = {"--format csv -t [^ ]* --no-header"}}, "", "\"a\"\t1\n")

/* ---- Titles, headers and comments ---- */

#define TITLED "put t.csv 'Stock list, May\\nitem,qty,bin\\nnut,1,a\\nbolt,2,b\\n'"
#define SKIP .remedy = {WITH_VALUE("--skip-lines")}
EXAMPLE(title_sort, TITLED, "faro sort --by 1 t.csv", {WARNS, SKIP},
        "Stock list, May\nbolt,2,b\nitem,qty,bin\nnut,1,a\n", "item,qty,bin\nbolt,2,b\nnut,1,a\n")
EXAMPLE(title_shuf, TITLED, SHUFFLED("t.csv"), {WARNS, SKIP},
        .remedied = "item,qty,bin\nbolt,2,b\nnut,1,a\n")
EXAMPLE(title_count, TITLED, "faro reduce --count t.csv", {WARNS, SKIP}, "count\n3\n", "count\n2\n")
EXAMPLE(title_of_several_lines, "put t.csv 'Stock list,,\\nMay,,\\n,,\\nitem,qty,bin\\nnut,1,a\\n'",
        "faro reduce --sum qty t.csv", {REFUSES, SKIP}, "", "sum_qty\n1\n")
EXAMPLE(title_as_wide_as_the_table, "put t.csv 'Stock,2024\\nitem,qty\\nnut,1\\nbolt,2\\n'",
        "faro reduce --count t.csv", {WARNS, SKIP}, "count\n3\n", "count\n2\n")
EXAMPLE(title_above_two_columns_of_text, "put t.csv 'Stock,\\nitem,bin\\nnut,a\\n'",
        "faro reduce --count t.csv", {WARNS, SKIP}, "count\n2\n", "count\n1\n")
EXAMPLE(title_above_semicolons, "put t.csv 'Stock\\nitem;qty\\nnut;1,5\\nbolt;2\\n'",
        "faro reduce --count t.csv", {WARNS_OR_REFUSES, SKIP}, .remedied = "count\n2\n")
EXAMPLE(title_of_groups_of_columns, "put t.csv 'Part,,Stock\\nitem,bin,qty\\nnut,a,1\\n'",
        "faro reduce --count t.csv", {WARNS, SKIP}, "count\n2\n", "count\n1\n")
EXAMPLE(title_in_tsv, "put t.tsv 'Stock\\t\\n\\t\\nitem\\tqty\\nnut\\t1\\n'",
        "faro reduce --by 1 --count t.tsv", {WARNS, .remedy = {"--skip-lines 2 --header"}},
        .remedied = "item\tcount\nnut\t1\n")
EXAMPLE(title_in_each_input, TITLED "; put u.csv 'The \"June list\\nitem,qty,bin\\nnut,4,a\\n'",
        "faro reduce --skip-lines 1 --sum qty t.csv u.csv", .prints = "sum_qty\n7\n")
EXAMPLE(title_counts_in_line_numbers, TITLED, "faro reduce --skip-lines 1 --sum bin t.csv",
        {REFUSES, {"t\\.csv:3"}}, "")

#define HEADLESS "put h.csv 'pear,9\\nfig,1\\nkiwi,5\\n'"
EXAMPLE(no_header_sum, HEADLESS, "faro reduce --sum 2 h.csv", {WARNS, .remedy = {"--no-header"}},
        "sum_9\n6\n", "15\n")
EXAMPLE(no_header_sort, HEADLESS, "faro sort --by 2:n h.csv", {WARNS, .remedy = {"--no-header"}},
        "pear,9\nfig,1\nkiwi,5\n", "fig,1\nkiwi,5\npear,9\n")
EXAMPLE(no_header_with_prices, "put h.csv 'pear,$9\\nfig,$1\\n'", "faro reduce --count h.csv",
        {WARNS, .remedy = {"--no-header"}}, "count\n1\n", "2\n")
EXAMPLE(no_header_with_dates, "put h.csv 'pear,2024-01-02\\nfig,2024-01-03\\n'",
        "faro reduce --count h.csv", {WARNS, .remedy = {"--no-header"}}, "count\n1\n", "2\n")
EXAMPLE(no_header_overruled, HEADLESS, "faro reduce --header --sum 2 h.csv", .prints = "sum_9\n6\n")

#define HEADED "put h.tsv 'k\\tv\\na\\t10\\nb\\t9\\n'"
EXAMPLE(tsv_header_sort, HEADED, "faro sort --by 2:n h.tsv", {REFUSES, .remedy = {"--header"}}, "",
        "k\tv\nb\t9\na\t10\n")
EXAMPLE(tsv_header_sum, HEADED, "faro reduce --sum 2 h.tsv", {REFUSES, .remedy = {"--header"}}, "",
        "sum_v\n19\n")

EXAMPLE(tsv_header_as_data, HEADED, "faro sort --by 1 h.tsv", {WARNS, .remedy = {"--header"}},
        "a\t10\nb\t9\nk\tv\n", "k\tv\na\t10\nb\t9\n")
EXAMPLE(tsv_header_shuf, HEADED, SHUFFLED("--seed 7 < h.tsv"), {WARNS, .remedy = {"--header"}},
        .remedied = "k\tv\na\t10\nb\t9\n")
EXAMPLE(tsv_header_overruled, HEADED, "faro reduce --no-header --count h.tsv", .prints = "3\n")
EXAMPLE(tsv_header_is_data_to_gnu_sort, HEADED, "faro sort h.tsv", .prints = "a\t10\nb\t9\nk\tv\n")

EXAMPLE(headers_in_another_case, "put a.csv 'k,v\\nb,1\\n'; put b.csv 'K,\"V\" \\r\\na,2\\n'",
        "faro sort --by k a.csv b.csv", .prints = "k,v\na,2\nb,1\n")
EXAMPLE(headers_whose_case_tells_columns_apart,
        "put a.csv 'x,X\\nb,1\\n'; put b.csv 'X,x\\na,2\\n'", "faro sort --by x a.csv b.csv",
        {REFUSES, {"b\\.csv"}}, "")
EXAMPLE(vcf_samples_in_another_case,
        "put a.vcf '#CHROM\\tada\\nc\\t1\\n'; put b.vcf '#CHROM\\tADA\\nc\\t2\\n'",
        "faro shuf --comment '#' a.vcf b.vcf", {REFUSES, {"#CHROM"}}, "")

#define VCF(name, sample, position)                                                                \
    "put " name " '##fileformat=VCFv4.2\\n#CHROM\\tPOS\\t" sample "\\n"                            \
    "c1\\t" position "\\t0/1\\n';"
#define VCF_TOP "##fileformat=VCFv4.2\n#CHROM\tPOS\tAda\n"
EXAMPLE(vcf_without_comment, VCF("a.vcf", "Ada", "7"), "faro sort --by 1:V,2:n a.vcf",
        {REFUSES, .remedy = {WITH_VALUE("--comment")}}, "", VCF_TOP "c1\t7\t0/1\n")
EXAMPLE(vcf_samples_differ, VCF("a.vcf", "Ada", "7") VCF("b.vcf", "Bob", "5"),
        "faro sort --comment '#' --by 1:V,2:n a.vcf b.vcf", {REFUSES, {"#CHROM", "b\\.vcf"}}, "")
EXAMPLE(vcf_samples_differ_in_a_merge, VCF("a.vcf", "Ada", "7") VCF("b.vcf", "Bob", "5"),
        "faro sort -m --comment '#' --by 1:V,2:n a.vcf b.vcf",
        {REFUSES, .says = {"#CHROM", "b\\.vcf"}})
EXAMPLE(vcf_samples_differ_in_a_partition, VCF("a.vcf", "Ada", "7") VCF("b.vcf", "Bob", "5"),
        "faro partition --comment '#' -n 2 --by 1 -o out a.vcf b.vcf", {REFUSES, {"#CHROM"}}, "")
EXAMPLE(vcf_samples_agree, VCF("a.vcf", "Ada", "7") VCF("b.vcf", "Ada", "5"),
        "faro sort --comment '#' --by 1:V,2:n a.vcf b.vcf",
        .prints = VCF_TOP "c1\t5\t0/1\nc1\t7\t0/1\n")

EXAMPLE(two_comment_prefixes, "put t.bed 'track x\\n#c\\nc2\\t1\\nc1\\t2\\n'",
        "faro sort --comment track --comment '#' -k1,1 t.bed",
        .prints = "track x\n#c\nc1\t2\nc2\t1\n")

#define GFF "put g.gff '#h\\nc2\\t7\\n###\\nc1\\t5\\n'"
#define ALL_COMMENTS WARNS_OR_REFUSES, .remedy = {"--all-comments"}
EXAMPLE(late_comment_sort, GFF, "faro sort --comment '#' --by 1,2:n g.gff", {ALL_COMMENTS},
        .remedied = "#h\n###\nc1\t5\nc2\t7\n")
EXAMPLE(late_comment_gnu_keys, GFF, "faro sort --comment '#' -k1,1r g.gff", {ALL_COMMENTS},
        .remedied = "#h\n###\nc2\t7\nc1\t5\n")
EXAMPLE(late_comment_count, GFF, "faro reduce --comment '#' --count g.gff", {ALL_COMMENTS},
        .remedied = "#h\n###\n2\n")

/* ---- Records that would be cut as lines ---- */

#define AS_FORMAT WARNS, .remedy = {WITH_VALUE("--format")}
EXAMPLE(csv_from_a_join,
        "put a.csv 'id,x\\n1,a\\n2,b\\n3,c\\n'; put b.csv 'id,y\\n1,d\\n2,e\\n3,f\\n'",
        "command faro join --by id --sorted a.csv b.csv | faro shuf --seed 7 -o s.csv && head -n 1 "
        "s.csv",
        {AS_FORMAT}, .remedied = "id,x,y\n")
EXAMPLE(csv_by_the_outputs_name, "put in 'id\\n1\\n2\\n3\\n'",
        "faro shuf --seed 7 -o s.csv < in && head -n 1 s.csv", {AS_FORMAT}, .remedied = "id\n")
EXAMPLE(csv_by_its_content, "put in 'id,name,qty\\n1,\"a,b\",5\\n2,c,6\\n3,d,7\\n'",
        "faro reduce --count < in", {AS_FORMAT}, "4\n", "count\n3\n")
EXAMPLE(fastq_by_its_content, "put in '@b\\nACGT\\n+\\nIIII\\n@a\\nTTGA\\n+\\nFFFF\\n'",
        "faro shuf --seed 7 < in | paste - - - - | sort", {AS_FORMAT},
        .remedied = "@a\tTTGA\t+\tFFFF\n@b\tACGT\t+\tIIII\n")
EXAMPLE(fasta_by_its_content, "put in '>b\\nACGTACGT\\nACGT\\n>a\\nTTGATTGA\\n'",
        "faro reduce --count < in", {AS_FORMAT}, "5\n", "2\n")
EXAMPLE(vcf_by_its_content, VCF("in", "Ada", "7"), "faro shuf --seed 7 < in",
        {WARNS, .remedy = {WITH_VALUE("--comment")}}, .remedied = VCF_TOP "c1\t7\t0/1\n")
EXAMPLE(sam_by_its_content, "put in '@HD\\tVN:1.6\\nr1\\t0\\n'", "faro sort -k1,1r < in",
        {WARNS, .remedy = {WITH_VALUE("--comment")}}, "r1\t0\n@HD\tVN:1.6\n",
        "@HD\tVN:1.6\nr1\t0\n")
EXAMPLE(gff_by_its_content, "put in '##gff-version 3\\nc\\t1\\n###\\n'", "faro shuf < in",
        {WARNS, .remedy = {"--comment '#' --all-comments"}},
        .remedied = "##gff-version 3\n###\nc\t1\n")
EXAMPLE(csv_of_words_by_its_content, "put in 'name,city\\nAda,Oslo\\n'", "faro reduce --count < in",
        {AS_FORMAT}, "2\n", "count\n1\n")
#define SORT_DATASET(file) "command faro partition -n 1 -o set " file " && faro sort set"
EXAMPLE(csv_dataset_as_lines, "put a.csv 'k;v\\nz;1\\na;2\\n'", SORT_DATASET("a.csv"), {AS_FORMAT},
        "a;2\nk;v\nz;1\n", "k;v\na;2\nz;1\n")
EXAMPLE(separator_of_a_dataset, "put a.csv 'k;v\\nz;1\\nz;2\\n'",
        "faro partition -n 1 -o set a.csv && faro reduce --format csv --by 1 --count set",
        .prints = "k;count\nz;2\n")
EXAMPLE(fastq_dataset_as_lines, "put a.fq '@b\\nC\\n+\\nI\\n@a\\nG\\n+\\nJ\\n'",
        SORT_DATASET("a.fq"), {AS_FORMAT}, .remedied = "@a\nG\n+\nJ\n@b\nC\n+\nI\n")
#define NUL_LINES "printf 'b\\nx\\0a\\0' >a"
#define NUL_DATASET "command faro partition -z -n 1 -o set a && "
EXAMPLE(nul_dataset_as_lines, NUL_LINES, NUL_DATASET "faro sort set", {REFUSES, {"NUL; add -z"}},
        "")
EXAMPLE(nul_dataset_with_a_format, NUL_LINES, NUL_DATASET "faro reduce --count --format lines set",
        {REFUSES, {"NUL; add -z"}}, "")
EXAMPLE(nul_dataset_by_its_manifest, NUL_LINES, NUL_DATASET "faro reduce --count set | tr '\\0' .",
        .prints = "2.")
EXAMPLE(dataset_of_lines_under_z, "seq 2 >a", SORT_DATASET("a") " -z", {REFUSES, {"drop -z"}}, "")
EXAMPLE(dataset_of_lines, "put a 'b\\na\\n'", SORT_DATASET("a"), .prints = "a\nb\n")
EXAMPLE(directory_in_a_plain_sort, "put a 'b\\n'; put b 'a\\n'",
        "mkdir d && cp $from/* d && faro sort d",
        {REFUSES, {"d is a directory"}, {"--format lines"}}, "", "a\nb\n")
EXAMPLE(json_of_several_lines, "put a.json '[\\n{\"k\":1},\\n{\"k\":2}\\n]\\n'",
        "faro reduce --count a.json", {WARNS, {"jq -c '\\.\\[]'"}}, "4\n")
EXAMPLE(json_array_on_one_line, "put a.json '[{\"k\":1},{\"k\":2}]\\n'", "faro sort --by k a.json",
        {REFUSES, {"array", "jq -c"}}, "")
EXAMPLE(lines_when_asked_for, "put in 'id,name,qty\\n1,a,5\\n2,c,6\\n'",
        "faro shuf --format lines -o s.csv < in && wc -l < s.csv", .prints = "3\n")

/* ---- Blank, wide and broken rows ---- */

#define NULLS "put one.csv 'v\\n1\\n\\n2\\n\\n'"
#define KEEP_NULLS WARNS, .says = {NUMBER(2)}, .remedy = {"--null ''"}
EXAMPLE(one_column_shuf, NULLS, SHUFFLED("one.csv"), {KEEP_NULLS}, "v\n1\n2\n", "v\n\n\n1\n2\n")
EXAMPLE(one_column_sort, NULLS, "faro sort --by v:n one.csv", {KEEP_NULLS}, "v\n1\n2\n",
        "v\n\n\n1\n2\n")
EXAMPLE(one_column_reduce, NULLS, "faro reduce --count --mean v one.csv", {KEEP_NULLS},
        "count,mean_v\n2,1.5\n", "count,mean_v\n4,1.5\n")
EXAMPLE(one_column_partition, NULLS,
        "faro partition -n 1 --by v -o out one.csv && command faro cat out", {KEEP_NULLS},
        "v\n1\n2\n", "v\n1\n\n2\n\n")

EXAMPLE(blank_line_in_tsv, "put b.tsv 'k\\tv\\na\\t1\\n\\n'", "faro reduce --by k --count b.tsv",
        .prints = "k\tcount\na\t1\n")
EXAMPLE(blanks_in_csv, "put b.csv 'k,v\\n \\t \\na,1\\n  \\r\\n'",
        "faro reduce --by k --count b.csv", .prints = "k,count\na,1\n")
EXAMPLE(blanks_in_json_lines, "put b.jsonl '{\"k\":1}\\n  \\n'",
        "faro reduce --by k --count b.jsonl", .prints = "{\"k\":1,\"count\":1}\n")
EXAMPLE(blanks_in_a_count, "put b.csv 'k,v\\n  \\na,1\\n'; put b.jsonl '{}\\n \\n'",
        "faro reduce --count b.csv && faro reduce --count b.jsonl",
        .prints = "count\n1\n{\"count\":1}\n")
EXAMPLE(blank_line_in_a_count_of_tsv, "put b.tsv 'k\\tv\\na\\t1\\n\\n'",
        "faro reduce --header --count b.tsv", .prints = "count\n1\n")
EXAMPLE(blank_line_in_a_count_of_lines, "put b.txt 'a\\tb\\n\\n'", "faro reduce --count b.txt",
        .prints = "2\n")
EXAMPLE(blank_line_stays_without_columns, "put b.txt 'a\\n\\n'", "faro shuf b.txt | sort",
        .prints = "\na\n")

#define EMPTY_ROWS "put e.csv 'k,v,w\\na,1,\\n,,\\r\\n,,2\\n,,\\n'"
EXAMPLE(empty_rows, EMPTY_ROWS, "faro reduce --count e.csv",
        {WARNS, {LINE(3), NUMBER(2), "--rejects"}, {"--null ''"}}, "count\n4\n", "count\n4\n")
EXAMPLE(empty_rows_rejected, EMPTY_ROWS, "faro sort --by k --rejects bad e.csv && cat bad",
        {REJECTS, {NUMBER(2)}}, "k,v,w\n,,2\na,1,\n,,\r\n,,\n")
EXAMPLE(empty_rows_kept, EMPTY_ROWS, "faro reduce --count --null '' --rejects bad e.csv && cat bad",
        .prints = "count\n4\n")
EXAMPLE(empty_row_in_tsv, "put e.tsv 'k\\tv\\na\\t1\\n\\t\\n'", "faro reduce --sum v e.tsv",
        {WARNS, {LINE(3), "separators"}}, "sum_v\n1\n")
EXAMPLE(empty_row_wider_than_a_block,
        "{ seq -s, -f c%g 200; seq -s, 200; seq -s, 200 | tr -d 0-9; } > e.csv",
        "faro reduce --sum c2 e.csv", {WARNS, {LINE(3), "separators"}}, "sum_c2\n2\n")

EXAMPLE(empty_csv_sort, ": > e.csv", "faro sort --by amount:n e.csv", .prints = "")
EXAMPLE(empty_csv_merge, ": > e.csv", "faro sort -m --by amount:n e.csv", .prints = "")
EXAMPLE(empty_csv_check, ": > e.csv", "faro sort -c --by amount:n e.csv", .prints = "")

#define WIDE "put w.csv 'item,qty,price\\nbolt,1,5\\nnut 3,5 mm,2,10\\nnut 4,5 mm,1,20\\n'"
#define WIDE_ROWS "nut 3,5 mm,2,10\nnut 4,5 mm,1,20\n"
EXAMPLE(wide_row_alone, "put w.csv 'item,qty,price\\nnut 3,5 mm,2,10\\n'",
        "faro reduce --sum price w.csv", {WARNS, {LINE(2), "--rejects"}}, "sum_price\n2\n")
EXAMPLE(wide_rows, WIDE, "faro reduce --sum price w.csv",
        {WARNS, {LINE(3), NUMBER(2), "--rejects"}}, "sum_price\n8\n")
EXAMPLE(wide_rows_in_tsv, "put w.tsv 'k\\tv\\na\\t1\\nb\\t2\\t3\\n'", "faro reduce --sum v w.tsv",
        {WARNS, {LINE(3), "--rejects"}}, "sum_v\n3\n")
EXAMPLE(wide_rows_in_a_join, WIDE "; put l.csv 'item\\nnut 3\\n'",
        "faro join --by item l.csv w.csv", {WARNS_OR_REFUSES, .says = {LINE(3), "--rejects"}})
EXAMPLE(wide_rows_rejected, WIDE, "faro reduce --sum price --rejects bad w.csv && cat bad",
        {REJECTS, {NUMBER(2)}}, "sum_price\n5\n" WIDE_ROWS)

#define BROKEN "put b.jsonl '{\"v\":2}\\n{\"v\":\\r\\n{\"v\":1}\\n'"
EXAMPLE(broken_line, BROKEN, "faro sort --by v b.jsonl", {REFUSES, {"b\\.jsonl:2", "--rejects"}},
        "")
EXAMPLE(broken_line_counted, BROKEN, "faro reduce --count b.jsonl",
        {WARNS, {"b\\.jsonl:2", "--rejects"}}, "{\"count\":3}\n")
EXAMPLE(broken_line_shuffled, BROKEN, "faro shuf b.jsonl | wc -l", {WARNS, {"b\\.jsonl:2"}}, "3\n")
EXAMPLE(broken_line_rejected_in_a_count, BROKEN, "faro reduce --count --rejects bad b.jsonl",
        {REJECTS, {"^faro: rejected 1 "}}, "{\"count\":2}\n")
EXAMPLE(broken_line_rejected, BROKEN,
        "faro sort --by v --rejects bad --stats s b.jsonl && cat bad && grep -o "
        "'records_rejected\": *[0-9]*' s",
        {REJECTS, {NUMBER(1)}}, "{\"v\":1}\n{\"v\":2}\n{\"v\":\r\nrecords_rejected\": 1\n")
EXAMPLE(broken_line_rejected_in_a_merge, "put a.csv 'v\\n1\\nx\\n3\\n'; put b.csv 'v\\n2\\n'",
        "faro sort -m --by v:n --rejects bad a.csv b.csv && cat bad", {REJECTS, {NUMBER(1)}},
        "v\n1\n2\n3\nx\n")

/* ---- Keys that are missing ---- */

#define LACKING                                                                                    \
    "put a.jsonl '{\"text\":\"x\"}\\n'; put b.jsonl "                                              \
    "'{\"body\":1}\\n{\"body\":2}\\n{\"body\":3}\\n'"
#define LACKS WARNS, .says = {"b\\.jsonl", NUMBER(3)}
EXAMPLE(missing_key_sort, LACKING, "faro sort -u --by text a.jsonl b.jsonl", {LACKS},
        "{\"body\":1}\n{\"text\":\"x\"}\n")
EXAMPLE(missing_key_in_the_first_input, LACKING, "faro sort -u --by text b.jsonl a.jsonl", {LACKS},
        "{\"body\":1}\n{\"text\":\"x\"}\n")
EXAMPLE(missing_key_reduce, LACKING, "faro reduce --by text --count --sorted a.jsonl b.jsonl",
        {LACKS}, "{\"count\":3}\n{\"text\":\"x\",\"count\":1}\n")

#define TEXTS "put x.jsonl '{\"id\":1,\"text\":\"b\"}\\n{\"id\":2,\"text\":\"a\"}\\n'"
#define MEANT REFUSES, .says = {"Text", "\\btext\\b"}
EXAMPLE(
    misspelt_key_spares_the_input, TEXTS,
    "faro sort -u --by Text -o x.jsonl x.jsonl || { status=$?; wc -l < x.jsonl; exit $status; }",
    {MEANT}, "2\n", .no_pipes = true)
EXAMPLE(misspelt_key_sort, TEXTS, "faro sort -u --by Text x.jsonl", {MEANT}, "")
EXAMPLE(misspelt_key_reduce, TEXTS, "faro reduce --by Text --count x.jsonl", {MEANT}, "")
EXAMPLE(misspelt_key_join, TEXTS, "faro join --by text --right-by Text $from/x.jsonl x.jsonl",
        {MEANT}, "")
EXAMPLE(misspelt_key_partition, TEXTS,
        "faro partition -n 2 --by Text -o out x.jsonl || { status=$?; ls; exit $status; }", {MEANT},
        "x.jsonl\n")
EXAMPLE(misspelt_key_by_a_letter, TEXTS, "faro sort --by txet x.jsonl", {REFUSES, {"\\btext\\b"}},
        "")

EXAMPLE(empty_keys_join,
        "for f in a b; do { echo vat,$f; echo 7,$f; seq -f ,%g 2000; } > $f.csv; done",
        "faro join --by vat a.csv b.csv | wc -l", {WARNS, .remedy = {"--null ''"}}, "4000002\n",
        "2\n")
EXAMPLE(null_joins_nothing,
        "put a.csv 'k,a\\n-,1\\n?,2\\nx,3\\n'; put b.csv 'k,b\\n-,4\\n?,5\\nx,6\\n'",
        "faro join --null - --null '?' --by k --how left a.csv b.csv | sort",
        .prints = "-,1,\n?,2,\nk,a,b\nx,3,6\n")
EXAMPLE(null_sorts_first, "put a.csv 'k\\nb\\nnone\\na\\n'", "faro sort --null none --by k a.csv",
        .prints = "k\nnone\na\nb\n")
EXAMPLE(null_is_skipped, "put a.csv 'v\\n1\\n-999\\n3\\n'",
        "faro reduce --null -999 --count --mean v --min v a.csv",
        .prints = "count,mean_v,min_v\n3,2,1\n")

/* ---- Numbers ---- */

#define MARKS "put n.csv 'k,v\\na,3\\nb,NA\\nc,n/a\\nd,#N/A\\ne,Null\\nf,\\\\N\\ng,-1\\n'"
EXAMPLE(na_reduce, MARKS, "faro reduce --count --sum v --mean v --max v n.csv",
        .prints = "count,sum_v,mean_v,max_v\n7,2,1,3\n")
EXAMPLE(na_sort, MARKS, "faro sort --by v:n n.csv | cut -c1 | xargs", .prints = "k b c d e f g a\n")
EXAMPLE(na_join, MARKS, "faro join --by v:n --how semi --sorted n.csv $from/n.csv",
        .prints = "k,v\ng,-1\na,3\n")
EXAMPLE(na_is_text_where_text_is_wanted, "put n.csv 'country\\nNA\\nDE\\n'",
        "faro join --by country --sorted n.csv $from/n.csv", .prints = "country\nDE\nNA\n")

#define GROUPED "put n.csv 'k,v\\na,\"1,326.26\"\\nb,900\\n'"
#define NUMBER_FORMAT .remedy = {WITH_VALUE("--number-format")}
EXAMPLE(thousands_sort, GROUPED, "faro sort --by v:n n.csv", {REFUSES, NUMBER_FORMAT}, "",
        "k,v\nb,900\na,\"1,326.26\"\n")
EXAMPLE(thousands_sum, GROUPED, "faro reduce --sum v n.csv", {REFUSES, NUMBER_FORMAT}, "",
        "sum_v\n2226.26\n")
EXAMPLE(thousands_under_g, GROUPED, "faro sort --by v:g n.csv", {WARNS, NUMBER_FORMAT},
        "k,v\na,\"1,326.26\"\nb,900\n", "k,v\nb,900\na,\"1,326.26\"\n")
EXAMPLE(decimal_commas, "put n.csv 'k;v\\na;1.326,26\\nb;900,5\\n'", "faro sort --by v:n n.csv",
        {REFUSES, NUMBER_FORMAT}, "", "k;v\nb;900,5\na;1.326,26\n")
EXAMPLE(thousands_with_spaces, "put n.csv 'k;v\\na;1 326,26\\nb;900,5\\n'",
        "faro sort --by v:n n.csv", {REFUSES, NUMBER_FORMAT}, "", "k;v\nb;900,5\na;1 326,26\n")
EXAMPLE(number_in_another_format, "put n.csv 'k;v\\na;1,5\\n'",
        "faro reduce --number-format 1,234.5 --sum v n.csv", {REFUSES, {"n\\.csv:2"}}, "")

#define LOSSES                                                                                     \
    "printf '{\"id\":%s,\"loss\":%s}\\n' 1 NaN 2 Infinity 3 '\"a\"' 4 0.5 5 -Infinity 6 true > "   \
    "n.jsonl"
EXAMPLE(nan_beside_the_key, LOSSES, "faro reduce --sum id n.jsonl", .prints = "{\"sum_id\":21}\n")
/* Numbers come after `true` and before strings. NaN may be anywhere among them. */
EXAMPLE(infinities_are_numbers, LOSSES,
        "faro sort --by loss n.jsonl | grep -v NaN | cut -c7 | xargs", .prints = "6 5 4 2 3\n")
EXAMPLE(nan_is_a_number, LOSSES, "faro sort --by loss n.jsonl | sed -n '1p;$p' | cut -c7 | xargs",
        .prints = "6 3\n")
EXAMPLE(json_lines_named_json, TEXTS "; gzip < x.jsonl > x.json.gz; rm x.jsonl",
        "faro sort --by text x.json.gz",
        .prints = "{\"id\":2,\"text\":\"a\"}\n{\"id\":1,\"text\":\"b\"}\n")

#define SIZES "put sizes '2Q\\n3Y\\n-1Q\\n2R\\n5\\n-2Y\\n'"
EXAMPLE(ronna_and_quetta, SIZES, "faro sort -h sizes | xargs", .prints = "-1Q -2Y 5 3Y 2R 2Q\n")
EXAMPLE(ronna_and_quetta_in_a_column, SIZES, "faro sort --by 1:h sizes | xargs",
        .prints = "-1Q -2Y 5 3Y 2R 2Q\n")

/* ---- Clean files that resemble the above ---- */

EXAMPLE(clean_years_as_names, "put y.csv 'country,2023,2024\\nNO,5,6\\nDE,7,8\\n'",
        "faro reduce --sum '\"2024\"' y.csv", .prints = "sum_2024\n14\n")
#define CLEAN_HEADER(name, header)                                                                 \
    EXAMPLE(name, "put c.csv '" header "\\n7,5,6\\n8,7,9\\n'", "faro reduce --count c.csv",        \
            .prints = "count\n2\n")
CLEAN_HEADER(clean_falling_years_as_names, ",2024,2023")
CLEAN_HEADER(clean_dates_as_names, ",1/22/20,1/23/20")
CLEAN_HEADER(clean_names_from_pandas, "0,1,2")
CLEAN_HEADER(clean_names_from_pandas_with_an_index, ",0,1")
#define CLEAN_LINES(name, text)                                                                    \
    EXAMPLE(name, "put in '" text "'", "faro shuf in | wc -l", .prints = "2\n")
CLEAN_LINES(clean_log, "INFO 10:00:00,123 start\\nWARN 10:00:01,456 stop\\n")
CLEAN_LINES(clean_code, "int a;\\nint b;\\n")
CLEAN_LINES(clean_mail, "> Lunch\\nSure\\n")
CLEAN_LINES(clean_tsv_without_a_header, "a\\tNA\\nb\\t2\\n")
EXAMPLE(clean_names_for_gnu_sort, "put in 'Smith,Jo\\nDoe,Al\\n'", "faro sort in",
        .prints = "Doe,Al\nSmith,Jo\n")
EXAMPLE(clean_semicolons_in_cells, "put c.csv 'k,tags\\nb,x;y\\na,y;z\\n'",
        "faro sort --by 1 c.csv", .prints = "k,tags\na,y;z\nb,x;y\n")
EXAMPLE(clean_blank_line_in_csv, "put c.csv 'k,v\\na,1\\n\\n'", "faro shuf c.csv",
        .prints = "k,v\na,1\n")
EXAMPLE(clean_words, "put words 'b\\na\\nb\\n'", "faro reduce --by 1 --count --sorted words",
        .prints = "a\t1\nb\t2\n")
EXAMPLE(clean_prose, "put prose 'Well, yes.\\nNo.\\n> But, then, why?\\n'",
        "faro shuf prose | wc -l", .prints = "3\n")
EXAMPLE(clean_json_as_lines, TEXTS, "faro shuf < x.jsonl | wc -l", .prints = "2\n")
EXAMPLE(clean_quotes_in_tsv, "put q.tsv 'k\\tv\\n\"b\"\\t5\" disk\\na\\tsay \"hi\"\\n'",
        "faro reduce --header --count q.tsv", .prints = "count\n2\n")
EXAMPLE(clean_null_keys, "put n.jsonl '{\"k\":1}\\n{\"k\":null}\\n'", "faro sort --by k n.jsonl",
        .prints = "{\"k\":null}\n{\"k\":1}\n")
EXAMPLE(clean_empty_keys_on_one_side,
        "{ echo k; seq 2000; } > a.csv; { echo k,v; seq -f ,%g 2000; } > b.csv",
        "faro join --by k a.csv b.csv", .prints = "k,v\n")
