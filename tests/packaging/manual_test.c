/* The man pages and completions, as man and the shells take them, against the help. */
#include "installed.h"

INSTALLED_SUITE(manual);

#define COMMANDS "$(faro --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]*\\) .*/\\1/p')"
/* Writes the long options in the help of command $name to the file "options". */
#define HELP_OPTIONS                                                                               \
    "faro $name --help | sed -nE 's/^  (-., |    )(--[a-z0-9-]+).*/\\2/p' | sort -u > options;"    \
    "grep -qx -- --help options;"
#define RENDER "groff -ww -man -Tascii -P-cbou "

Test(manual, each_command_has_a_page_with_its_options_and_examples)
{
    assert_shell(RENDER "usr/share/man/man1/faro.1 > overview && grep -q 'EXIT STATUS' overview");
    cr_assert_str_empty(shell_err());
    assert_shell(
        "set -e; for name in " COMMANDS "; do grep -q \"faro-$name(1)\" overview;" RENDER
        "-rLL=200n usr/share/man/man1/faro-$name.1 > page;" HELP_OPTIONS
        "sed -nE 's/^ {7}(-., )?(--[a-z0-9-]+).*/\\2/p' page | sort -u | diff - options;"
        "faro $name --help | sed '1,/^Examples/d' > examples; test -s examples;"
        "test $(grep -cFf examples page) = $(wc -l < examples); done; grep -q -- --help page");
    cr_assert_str_empty(shell_err());
}

Test(manual, no_page_repeats_a_heading)
{
    assert_prints("", "grep -H '^.SS' usr/share/man/man1/faro-*.1 | sort | uniq -d");
}

Test(manual, the_library_page_has_every_function_and_fits_a_terminal)
{
    assert_shell(RENDER "usr/share/man/man3/faro_reader_send.3 > page");
    cr_assert_str_empty(shell_err());
    assert_shell("set -e; for name in $(nm -D --defined-only usr/lib/libfaro.so | "
                 "grep -o ' faro_[a-z0-9_]*'); do grep -q \"$name(\" page;"
                 "test -e usr/share/man/man3/$name.3; done; test -n \"$name\"");
    assert_prints("", "awk 'length > 80' page");
}

/* Defines `offers WORD...`, which prints what bash would offer for the last word. */
#define BASH                                                                                       \
    ". usr/share/bash-completion/completions/faro; compopt() { :; };"                              \
    "offers() { COMP_WORDS=(faro \"$@\") COMP_CWORD=$#;"                                           \
    "_faro faro \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\";"                                      \
    "printf '%%s\\n' \"${COMPREPLY[@]}\" | sort; };"

Test(manual, bash_completes_commands_options_and_arguments)
{
    assert_shell("mkdir data; touch 'data one.csv'");
    assert_prints("partition\nplan\n", BASH "offers p");
    assert_prints("join\n", BASH "offers help j");
    assert_prints("range\nround-robin\n", BASH "offers partition --partitioner r");
    assert_prints("uring\n", BASH "offers sort --io = u");
    assert_prints("csv\nfasta\njsonl\nlines\nparquet\n", BASH "offers sort --format ''");
    assert_prints("data\ndata one.csv\n", BASH "offers sort -u d");
    assert_prints("data\n", BASH "offers partition -o d");
    assert_prints("data\n", BASH "offers plan d");
    assert_prints("data\ndata one.csv\n", BASH "offers cat d");
    assert_prints("\n\n\n", BASH "offers cat -p d; offers sort -- --m; offers nothing d");
    assert_shell(BASH "set -e; for name in " COMMANDS "; do " HELP_OPTIONS
                      "offers $name -- | diff - options; done; test -s options");
}

Test(manual, zsh_completes_commands_options_and_arguments)
{
    assert_shell("mkdir data; touch data.csv events.csv");
    assert_prints("faro partition\n"
                  "faro partition --partitioner=round-robin\n"
                  "faro sort --io uring\n"
                  "faro sort --check=quiet\n"
                  "faro sort -u events.csv\n"
                  "faro join --right-by=\n"
                  "faro plan data/\n",
                  "timeout 300 zsh -f \"$FARO_SOURCE/tests/packaging/complete.zsh\" "
                  "usr/share/zsh/site-functions 'faro par' 'faro partition --partitioner=ro' "
                  "'faro sort --io u' 'faro sort --check=q' 'faro sort -u e' 'faro join --right-b' "
                  "'faro plan d'");
}
