#include "sink/output_name.h"

#include <strings.h>

#include "codec/decoder.h"

static const char *const foreign_endings[] = {
    /* Tables. */
    ".orc", ".avro", ".arrow", ".feather", ".xls", ".xlsx", ".ods", ".sqlite", ".duckdb", ".h5",
    ".hdf5", ".bam", ".cram", ".bcf",
    /* Archives. */
    ".zip", ".7z", ".rar", ".tar", ".tgz", ".tbz2", ".txz",
    /* Other codecs, and spellings of ours that faro would not read back. */
    ".br", ".snappy", ".lzo", ".lz", ".lzma", ".deflate", ".gzip", ".zstd", ".bzip2"};

faro_status output_check_name(const char *name)
{
    if (!name)
        return FARO_OK;
    const char *end = codec_suffix_start(name), *dot = memrchr(name, '.', end - name);
    for (size_t i = 0; dot && i < COUNT_OF(foreign_endings); i++) {
        const char *ending = foreign_endings[i];
        if (strlen(ending) == (size_t)(end - dot) && strncasecmp(dot, ending, end - dot) == 0)
            return fail(FARO_E_ARGUMENT,
                        "%s: faro cannot write %s files; leave that ending out, or compress "
                        "with .gz, .zst, .xz, .bz2 or .lz4",
                        name, ending);
    }
    return FARO_OK;
}

faro_status output_check_format(const char *name, const struct sink_options *options)
{
    bool is_parquet = options->schema.format.kind == FORMAT_TYPED;
    if (!is_parquet && name && path_has_extension(name, ".parquet"))
        return fail(FARO_E_ARGUMENT,
                    "%s: faro writes Parquet only from Parquet or Arrow, since text has no types; "
                    "give the output another ending",
                    name);
    if (!is_parquet && options->parquet_codec)
        return fail(FARO_E_ARGUMENT, "the output is not Parquet; drop {parquet-codec}");
    if (!is_parquet && options->row_group_bytes)
        return fail(FARO_E_ARGUMENT, "the output is not Parquet; drop {row-group-size}");
    if (is_parquet && name && *codec_suffix_start(name))
        return fail(FARO_E_ARGUMENT,
                    "%s: Parquet is compressed within, and cannot be read under %s; leave that "
                    "ending out, and choose with {parquet-codec}",
                    name, codec_suffix_start(name));
    return FARO_OK;
}
