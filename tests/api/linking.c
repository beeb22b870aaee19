/* The libraries as a program meets them. */
#include "support/support.h"

SANDBOX_SUITE(api_linking);

#define DECLARED                                                                                   \
    "sed -n 's/^FARO_API [^(]*\\(faro_[a-z0-9_]*\\)(.*/\\1/p' \"$FARO_SOURCE/include/faro.h\""
#define SHARED "\"$FARO_BUILD/libfaro.so\""
#define STATIC "\"$FARO_BUILD/libfaro.a\""
#define STATIC_LINK                                                                                \
    STATIC " -luring -lzstd -llz4 -lz -ldeflate -llzma -lbz2 -lbrotlienc -lbrotlidec"              \
           " -ljansson -lm -pthread"

Test(api_linking, the_shared_library_exports_the_header_and_no_more)
{
    assert_shell(DECLARED " | sort > declared && grep -qx faro_version declared");
    assert_shell("nm -D --defined-only " SHARED " | awk '$2 != \"A\" { print $3 }' | "
                 "sed 's/@@FARO_[0-9.]*$//' | sort | diff declared -");
    assert_shell("readelf -d " SHARED " | grep -c 'SONAME.*libfaro.so.0'");
}

Test(api_linking, the_static_library_has_no_other_global_symbol)
{
    if (sanitized())
        cr_skip_test("sanitizers add symbols of their own");
    assert_shell(DECLARED " | sort > declared && grep -qx faro_version declared");
    assert_shell("nm -g --defined-only " STATIC " | awk 'NF == 3 { print $3 }' | sort | "
                 "diff declared -");
}

Test(api_linking, neither_library_needs_jemalloc)
{
    assert_shell("{ readelf -d " SHARED " && nm " SHARED " " STATIC "; } > names && "
                 "grep -q 'U calloc' names && ! grep -E 'jemalloc|mallocx|mallctl' names");
}

Test(api_linking, the_static_library_reads_gzip_with_zlib)
{
    if (sanitized())
        cr_skip_test("a sanitized library needs a program with the same sanitizer");
    assert_shell("cc -I\"$FARO_SOURCE/include\" \"$FARO_SOURCE/examples/join.c\" " STATIC_LINK
                 " -o join && { echo n; seq 200000; } >a.csv && sort a.csv >expected && "
                 "{ head -c 700001 a.csv | gzip; tail -c +700002 a.csv | gzip; } >a.csv.gz && "
                 "./join n a.csv.gz a.csv | sort | cmp - expected");
    assert_shell("{ head -c -8 a.csv.gz; printf 12345678; } >bad.csv.gz && "
                 "! ./join n bad.csv.gz a.csv >/dev/null 2>said && grep -q 'data check' said");
}

/* The programs are those in the manual. */
static void check_examples(const char *compiler)
{
    static const char *const libraries[] = {
        "-L\"$FARO_BUILD\" -lfaro -Wl,-rpath,\"$FARO_BUILD\"",
        STATIC_LINK,
    };
    if (sanitized())
        cr_skip_test("a sanitized library needs a program with the same sanitizer");
    assert_shell("awk '/^```/ { code = !code; n += code; next } code { print > (n \".c\") }' "
                 "\"$FARO_SOURCE/docs/library.md\" && "
                 "%s -pedantic -Wall -Wextra -Werror -I\"$FARO_SOURCE/include\" -c [0-9].c",
                 compiler);
    write_text("sales.csv", "country,amount\nPeru,1.5\nChad,2\nPeru,3\n");
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        assert_prints("Chad,2\nPeru,4.5\n", "cc 1.o %s -o totals && ./totals", libraries[i]);
        assert_prints("be 2\nnot 1\nor 1\nto 2\n",
                      "cc 2.o %s -o words && echo to be or not to be | ./words", libraries[i]);
    }
}

Test(api_linking, the_examples_run_as_c99)
{
    check_examples("cc -std=c99");
}

Test(api_linking, the_examples_run_as_cpp)
{
    check_examples("c++ -x c++ -std=c++11 -fno-exceptions");
}
