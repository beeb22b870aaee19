/* `make install` and `make uninstall`. */
#include "installed.h"

SANDBOX_SUITE(install);

#define STAGED "DESTDIR=\"$PWD/the stage\" PREFIX='/opt/a&b' LIBDIR='/opt/a&b/lib64' "

Test(install, a_staged_tree_is_whole_and_names_only_its_final_place)
{
    assert_shell("umask 077; " MAKE STAGED "install");
    assert_shell(
        "cd 'the stage/opt/a&b' && ls -L bin/faro include/faro.h lib64/libfaro.{a,so,so.0} "
        "share/man/man1/faro{,-cat}.1 share/man/man3/{libfaro,faro_sorter_put}.3 "
        "share/bash-completion/completions/faro share/zsh/site-functions/_faro "
        "share/doc/faro/{LICENSE,docs/guide.md}");
    assert_prints("",
                  "find 'the stage'/opt ! -perm -o=r && ! grep -rIlE 'the stage|@[A-Z_]+DIR@' . "
                  "--exclude='*.md'");
    assert_prints(FARO_VERSION "\n/opt/a&b/lib64\n",
                  "export PKG_CONFIG_PATH='the stage/opt/a&b/lib64/pkgconfig';"
                  "pkg-config --modversion faro && pkg-config --variable libdir faro");
}

Test(install, uninstall_removes_what_was_installed_and_no_more)
{
    assert_shell(MAKE STAGED "install");
    assert_shell("cd 'the stage/opt/a&b' && touch bin/other share/man/man1/faro-other.1");
    assert_shell(MAKE STAGED "uninstall");
    assert_prints("faro-other.1\nother\n", "find . ! -type d -printf '%%f\\n' | sort");
    assert_shell(MAKE STAGED "uninstall");
}

Test(install, the_debian_packages_have_the_header_s_version)
{
    assert_shell("head -n 1 \"$FARO_SOURCE/debian/changelog\" | grep -F '(" FARO_VERSION ")'");
}
