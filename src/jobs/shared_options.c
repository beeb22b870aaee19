/* The options that every type of job has. */
#include "jobs/request.h"
#include "sink/parquet_settings.h"

faro_status parse_separator(const char *text, uint8_t *separator)
{
    bool nul = strcmp(text, "\\0") == 0;
    if (!nul && strlen(text) != 1)
        return fail(FARO_E_ARGUMENT, "the separator must be one byte, not '%s'%s", text,
                    strcmp(text, "\\t") == 0 ? "; write a tab as $'\\t'" : "");
    *separator = nul ? 0 : text[0];
    return FARO_OK;
}

static faro_status set_separator(const struct option_spec *option, void *field, const char *text)
{
    struct input_options *records = field;
    uint8_t separator = 0;
    TRY(parse_separator(text, &separator));
    if (records->separator_given && records->separator != separator)
        return fail(FARO_E_ARGUMENT, "two different separators were given");
    records->separator_given = true;
    records->separator = separator;
    return FARO_OK;
}

static faro_status set_header(const struct option_spec *option, void *field, const char *text)
{
    *(enum input_header *)field = option->low;
    return FARO_OK;
}

/* Letting the last one win would quietly drop the columns of the others. */
faro_status option_by(const struct option_spec *option, void *field, const char *text)
{
    const char **by = field;
    if (*by)
        return fail(FARO_E_ARGUMENT, "given twice; list the columns together: {by %s,%s}", *by,
                    text);
    *by = text;
    return FARO_OK;
}

static faro_status set_select(const struct option_spec *option, void *field, const char *text)
{
    const char **select = field;
    if (*select)
        return fail(FARO_E_ARGUMENT, "given twice; list the columns together: {select %s,%s}",
                    *select, text);
    *select = text;
    return FARO_OK;
}

#define AT(field) REQUEST(reading[0].field)

const struct option_spec record_options[] = {
    {"by", 0, "COL[:FLAGS],...",
     "the key's columns: numbers from 1, header names, JSON paths or OFFSET+LENGTH. FLAGS are GNU "
     "sort's letters, such as n (numeric) and r (reverse), or t for times (default: the whole "
     "record)",
     option_by, AT(by)},
    {"select", 0, "COL,...", "write only these columns, in this order", set_select,
     REQUEST(output_plan.select)},
    {"output-format", 0, "csv|tsv|jsonl|parquet",
     "the format in which to write Parquet rows (default: by the output's extension, else parquet; "
     "csv on standard output)",
     option_text, REQUEST(output_plan.format)},
    {"format", 0, "lines|lines:N|csv|jsonl|parquet|fasta|fixed:N",
     "the input's format (default: by the file's extension, else lines)", option_text, AT(format)},
    {"field-separator", 't', "CHAR", "the character between fields", set_separator,
     REQUEST(reading)},
    {"zero-terminated", 'z', NULL, "lines end with NUL, not newline", option_flag,
     AT(zero_terminated)},
    {"header", 0, NULL, "the first record names the columns, and stays on top", set_header,
     AT(header), INPUT_HEADER_PRESENT},
    {"no-header", 0, NULL, "the first record is data, even in csv", set_header, AT(header),
     INPUT_HEADER_ABSENT},
    {"comment", 0, "PREFIX",
     "leading lines that start with PREFIX are comments, and stay on top; may be repeated",
     option_texts, AT(comments)},
    {"all-comments", 0, NULL, "move comment lines to the top from anywhere in the input",
     option_flag, AT(all_comments)},
    {"skip-lines", 0, "N", "drop N lines from the top of each input, such as a title", option_count,
     AT(skip_lines)},
    {"escape", 0, "CHAR", "the escape character in quoted csv fields; Spark writes \\", option_text,
     AT(escape)},
    {"encoding", 0, "NAME",
     "the input's character encoding, as iconv names it (default: by a byte-order mark); output is "
     "UTF-8",
     option_text, AT(encoding)},
    {"null", 0, "TEXT",
     "treat cells equal to TEXT as null: they sort first, are not aggregated, and match nothing in "
     "a join; may be repeated",
     option_texts, AT(nulls)},
    {"number-format", 0, "EXAMPLE", "how numbers are written: 1,234.5 or 1.234,5 or '1 234,5'",
     option_text, AT(number_format)},
    {"date-format", 0, "FORMAT",
     "how columns with the flag t are written, as for strptime: '%d/%m/%Y %H:%M' (default: ISO "
     "8601)",
     option_sole_text, REQUEST(rules.date_format)},
    {"order", 0, "COL=FILE",
     "order the key column COL as its values are listed in FILE, in the first field of each line; "
     "other values come last; may be repeated",
     option_texts, REQUEST(rules.order_options)},
    {"locale", 0, "NAME|env",
     "compare text by this locale's rules; env takes the locale from the environment (default: by "
     "bytes)",
     option_text, REQUEST(rules.locale_name)},
    {"rejects", 0, "FILE", "write malformed records to FILE and continue", option_text,
     AT(rejects)},
    {"row-group-size", 0, "SIZE",
     "the largest row group in Parquet output, before encoding (default: up to 128M, as the memory "
     "allows)",
     option_size, REQUEST(operation.output.row_group_bytes), .incidental = true},
    {"parquet-codec", 0, PARQUET_CODEC_CHOICES,
     "compression of Parquet output (default: the input's)", option_choice,
     REQUEST(operation.output.parquet_codec), .incidental = true},
    {"files0-from", 0, "FILE", "read the input file names from FILE, each ended by a NUL",
     option_text, REQUEST(files0_from), .incidental = true},
    {0},
};

static faro_status set_memory(const struct option_spec *option, void *field, const char *text)
{
    uint64_t *bytes = field;
    TRY(parse_size(text, KIB, bytes));
    *bytes = MAX(*bytes, 1); /* the least possible, where 0 would be the default */
    return FARO_OK;
}

static faro_status add_local_dirs(const struct option_spec *option, void *field, const char *text)
{
    char *rest = (char *)text; /* the job has a copy to cut up */
    for (const char *dir; (dir = strsep(&rest, ","));) {
        if (!*dir)
            return fail(FARO_E_ARGUMENT, "a directory's name is empty");
        TRY(text_list_add(field, dir));
    }
    return FARO_OK;
}

const struct option_spec resource_options[] = {
    {"memory", 'S', "SIZE",
     "memory limit for the whole process, like 512M or 25% (default: a quarter of the memory "
     "allowed)",
     set_memory, REQUEST(memory_bytes)},
    {"buffer-size", 0, "SIZE", NULL, set_memory, REQUEST(memory_bytes)},
    {"parallel", 0, "N", "use at most N worker threads (default: the cores allowed)", option_count,
     REQUEST(workers), 1},
    {"temporary-directory", 'T', "DIR",
     "scratch directory, for data that does not fit in memory; repeat it for more disks (default: "
     "FARO_LOCAL_DIRS, TMPDIR, /tmp)",
     option_texts, REQUEST(local_dirs)},
    {"local-dir", 0, "DIR,...", "like -T, with a comma-separated list", add_local_dirs,
     REQUEST(local_dirs)},
    {"io", 0, "auto|uring|sync",
     "use io_uring, or pread and pwrite (default: io_uring if it is allowed)", option_choice,
     REQUEST(io)},
    {"direct", 0, "auto|on|off", "whether to bypass the page cache", option_choice,
     REQUEST(direct)},
    {"codec", 0, "auto|none|zstd|lz4",
     "compression of scratch files, and of a dataset's .data files", option_choice, REQUEST(codec)},
    {"fsync", 0, NULL, "make the output survive a power loss", option_flag,
     REQUEST(operation.output.sync)},
    {0},
};

const struct option_spec resume_options[] = {
    {"resume", 0, "DIR",
     "keep the scratch files in DIR, so that the same command can continue after a kill or a "
     "failure",
     option_sole_text, REQUEST(resume_dir)},
    {0},
};

faro_status option_output_file(const struct option_spec *option, void *field, const char *text)
{
    ((struct text_list *)field)->count = 0;
    return text_list_add(field, text);
}
