#!/bin/bash
# java.sh CLASS [ARGUMENT...] runs a test or a benchmark as a Spark driver, in a scratch directory
# that is kept only after a failure. The Makefile sets JAVA_HOME, SPARK_HOME and FARO_BUILD.
set -euo pipefail

FARO_SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/faro-spark.XXXXXX")
# Most of a short job's time would go to the optimizing compiler.
: "${FARO_JVM_FLAGS:=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g}"
read -ra flags <<<"$FARO_JVM_FLAGS"
for package in java.{lang,lang.invoke,net,nio,util} sun.{nio.ch,security.action,util.calendar}; do
    flags+=("--add-opens=java.base/$package=ALL-UNNAMED")
done

# Executors are started from a SPARK_HOME, and keep their logs in it.
mkdir "$FARO_SCRATCH/conf"
touch "$FARO_SCRATCH/RELEASE"
ln -s "$SPARK_HOME/jars" "$FARO_SCRATCH/jars"
cp "$(dirname "$0")/log4j2.properties" "$FARO_SCRATCH/conf"
library=("$SPARK_HOME"/jars/scala-library-*.jar)
scala=${library[0]##*-}

export FARO_SCRATCH SPARK_HOME=$FARO_SCRATCH SPARK_SCALA_VERSION=${scala%.*.jar}
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1
unset SPARK_LOCAL_DIRS SPARK_CONF_DIR
cd "$FARO_SCRATCH"
launcher=(env)
if [ "$1" = LocalTest ]; then
    if unshare --map-root-user --mount true 2>/dev/null; then
        launcher=(unshare --map-root-user --mount env FARO_PRIVATE_MOUNTS=1)
    fi
    launcher+=("LD_PRELOAD=$FARO_BUILD/spark/libhost.so")
fi
if "${launcher[@]}" "$JAVA_HOME/bin/java" "${flags[@]}" -Djava.io.tmpdir="$FARO_SCRATCH" \
    -cp "conf:$FARO_BUILD/faro-spark.jar:$FARO_BUILD/spark/tests.jar:jars/*" "$@" 2>driver.log; then
    rm -rf "$FARO_SCRATCH"
else
    tail -n 20 driver.log >&2
    echo "$1 failed; see $FARO_SCRATCH/driver.log, and the executors' logs under work/" >&2
    exit 1
fi
