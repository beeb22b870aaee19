/* Outputs that have ACLs, are mount points, or are locked from another host. */
#include "hosts/jobs.h"

SANDBOX_SUITE(host_outputs);

static void need_acls(void)
{
    if (shell("seq 9 > in && setfacl -m u:daemon:r in") != 0)
        cr_skip_test("no ACLs here: %s", shell_err());
}

static void assert_access_stays(const char *job)
{
    assert_prints("", "getfacl out > before && faro %s -o out in && getfacl out | diff before -",
                  job);
}

Test(host_outputs, a_replaced_file_keeps_its_acl)
{
    need_acls();
    assert_shell("install -m 600 in out && setfacl -m u:daemon:rw out");
    assert_access_stays("sort");
    assert_prints("", "cmp in out");
}

Test(host_outputs, a_replaced_file_gains_no_acl_from_its_directory)
{
    need_acls();
    assert_shell("seq 3 > out && setfacl -d -m u:daemon:rw .");
    assert_access_stays("shuf");
}

Test(host_outputs, a_replaced_directory_keeps_its_acl)
{
    need_acls();
    assert_shell("mkdir -m 700 out && setfacl -m u:daemon:rwx -m d:u:bin:r out");
    assert_access_stays("shuf --shards 2");
}

#define IN_MOUNT_NAMESPACE(commands) "unshare --map-root-user --mount bash -ec '" commands "'"

Test(host_outputs, a_mounted_file_is_refused_before_the_work)
{
    assert_shell("mkdir host guest; echo old | tee host/out > guest/out; printf 'b\\na\\n' > in");
    if (shell(IN_MOUNT_NAMESPACE("mount --bind host/out guest/out")) != 0)
        cr_skip_test("no mount namespace can be had here: %s", shell_err());
    assert_refused("mount its directory instead, or redirect standard output",
                   IN_MOUNT_NAMESPACE("mount --bind host/out guest/out;"
                                      "yes | faro sort -o guest/out"));
    assert_prints("old\n", "cat host/out");

    assert_shell(IN_MOUNT_NAMESPACE("mount --bind host guest; faro sort -o guest/out in"));
    assert_prints("a\nb\n", "cat host/out");
    assert_shell(
        IN_MOUNT_NAMESPACE("mount --bind host/out guest/out; faro sort -r in > guest/out"));
    assert_prints("b\na\n", "cat host/out");
}

#define PARTITION "faro partition -n 2 --force -o out"

/* Over NFS only the file's lock is seen. An early release takes only the directory's. */
Test(host_outputs, either_lock_keeps_a_job_out)
{
    assert_shell("seq 9 > in; " PARTITION " in");
    assert_refused("another job is writing", "flock out " PARTITION " in");
    assert_refused("another job is writing", "flock out/.faro-lock " PARTITION " in");

    /* As after a kill, the file is still there, and nobody holds it. */
    assert_prints("", "test -f out/.faro-lock && faro cat out | sort | cmp - in");
    assert_prints("", PARTITION " in && find out -name '.*'");
}

Test(host_outputs, a_running_job_holds_both_locks)
{
    assert_shell("mkfifo slow; " PARTITION " slow & exec 3> slow; seq 900000 >&3;"
                 "flock -n out/.faro-lock true; file=$?; flock -n out true; directory=$?;"
                 "exec 3>&-; wait $! && [ $file$directory = 11 ]");
}

Test(host_outputs, a_state_directory_is_locked_through_a_file)
{
    assert_refused("another server", "mkdir state; flock state/.faro-lock timeout 20"
                                     " faro serve --root . --state state --listen 127.0.0.1:0");
}

Test(host_outputs, kept_state_is_refused_without_locks)
{
    need_launcher();
    assert_refused("cannot lock", "seq 9 > in; hard-host -o report -r locks"
                                  " faro sort --resume kept in");
    assert_refused("cannot lock", "timeout 20 hard-host -o report -r locks"
                                  " faro serve --root . --state state --listen 127.0.0.1:0");
}
