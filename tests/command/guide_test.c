/* Runs the sessions in docs/guide.md, and checks that they print what the guide shows. */
#include "support/support.h"

SANDBOX_SUITE(guide);

Test(guide, commands_print_what_is_shown)
{
    /* In a console block, "$ " opens a command, "> " continues one, and the rest is output. */
    assert_shell("awk '/^```/ { inside = /console/; next }"
                 " inside && /^[$>] / { print substr($0, 3) > \"commands\"; next }"
                 " inside { print > \"shown\" }' \"$FARO_SOURCE/docs/guide.md\"");
    assert_shell("for job in reduce plan join; do grep -q \"faro $job\" commands || exit; done");
    assert_shell("bash -e commands | diff shown -");
}
