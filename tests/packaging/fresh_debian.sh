#!/bin/bash
# Follows the README in a minimal Debian system, and builds the packages, the wheel and the jar
# there. Then each of those runs a job in a second minimal system, which has never seen the sources.
# Usage, as root: fresh_debian.sh SUITE CHECKOUT SPARK_HOME
set -euo pipefail

suite=$1 checkout=$2 spark_home=$3
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT

# Usage: inside ROOT <SCRIPT. Its mounts are private, and end with it. This is not chroot, under
# which the kernel would refuse the namespaces that some tests make.
inside() {
    cat >"$1/script"
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount bash -ec '
        mount --bind "$1" "$1" && cd "$1"
        for dir in dev proc sys; do mount --rbind "/$dir" "$dir"; done
        pivot_root . mnt && cd / && umount --lazy mnt
        exec env -i HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
            bash -euxo pipefail /script' bash "$1" </dev/null
}

debootstrap --variant=minbase "$suite" "$work/builder" >"$work/debootstrap.log"
cp /etc/hosts "$work/builder/etc"
cp -aH "$spark_home" "$work/builder/spark"
cp -a "$work/builder" "$work/user"
mkdir "$work/builder/faro"
git -C "$checkout" archive HEAD | tar -x -C "$work/builder/faro"

inside "$work/builder" <<'END'
apt-get -qq update && apt-get -qq install make
cd faro
make deps demo
make deps test

make -j"$(nproc)" deb wheel
make deps-spark
make spark SPARK_HOME=/spark
END

cp "$work"/builder/faro/build/{faro_*.deb,faro-*.whl,faro-spark.jar} "$work/user/root"
inside "$work/user" <<'END'
cd /root
seq 100000 >numbers

apt-get -qq update && apt-get -qq install --no-install-recommends python3-venv default-jre-headless procps
python3 -m venv env
env/bin/pip install --no-index faro-*.whl
env/bin/python -c 'import faro; faro.sort("numbers", by="1:nr", output="descending")'
tac numbers | cmp - descending

# With `strict`, a shuffle that faro does not write is an error.
cat >job.py <<'JOB'
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
counts = spark.range(100000).repartition(8).selectExpr("id % 10 AS digit").groupBy("digit").count()
assert sorted(map(tuple, counts.collect())) == [(digit, 10000) for digit in range(10)]
JOB
SPARK_HOME=/spark SPARK_LOCAL_IP=127.0.0.1 /spark/bin/spark-submit --master 'local[2]' \
    --driver-class-path faro-spark.jar --conf spark.ui.enabled=false \
    --conf spark.shuffle.manager=org.apache.spark.shuffle.faro.FaroShuffleManager \
    --conf spark.shuffle.faro.strict=true job.py 2>spark.log || { tail -n 30 spark.log; exit 1; }

# Last, so that the wheel and the jar cannot have used the libraries that it brings.
apt-get -qq install --no-install-recommends ./faro_*.deb
faro partition -n 8 -o out numbers
faro cat out | faro sort -n | cmp - numbers
END
echo "On a minimal Debian $suite, the README's commands, the wheel, the jar and the package work."
