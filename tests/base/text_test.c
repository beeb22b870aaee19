/* Text that is cut short stays UTF-8, wherever the cut falls. */
#include "base/text.h"
#include "support/support.h"

SANDBOX_SUITE(text);

Test(text, a_cut_keeps_every_whole_character)
{
    static const size_t kept[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10};
    for (size_t size = 0; size < COUNT_OF(kept); size++)
        cr_assert_eq(utf8_cut("aé語😀", size), kept[size], "after %zu bytes", size);
}

Test(text, messages_split_no_character)
{
    static const char *const commands[] = {
        "printf '%s,b\\n1,2\\n' $long > in.csv; faro sort --by c in.csv",
        "faro sort $long",
        "faro sort -o $long/out /dev/null",
        "faro sort --$long",
        "faro sort -語",
        "faro sort -k1語",
        "faro sort --by 1:語 /dev/null",
        "faro $long",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_shell("for shift in '' a aa; do long=$shift$(printf '語%%.0s' {1..400});"
                     "! { %s; } 2> said && iconv -f UTF-8 -t UTF-8 said || exit; done",
                     commands[i]);
}
