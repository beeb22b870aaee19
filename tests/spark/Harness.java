import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** What the tests share: sessions on loopback, answers to compare, and a tally. See java.sh. */
final class Harness {
    static final Path BUILD = Path.of(System.getenv("FARO_BUILD"));
    static final Path SCRATCH = Path.of(System.getenv("FARO_SCRATCH"));
    static final int EXECUTORS = 2;

    private static int passed, failed;

    interface Body {
        void run() throws Exception;
    }

    private Harness() {}

    /** Stock Spark, with three local dirs. */
    static SparkConf conf() {
        return new SparkConf()
            .setAppName("faro")
            .set("spark.ui.enabled", "false")
            .set("spark.driver.host", "127.0.0.1")
            .set("spark.driver.bindAddress", "127.0.0.1")
            .set("spark.local.dir", SCRATCH + "/d0," + SCRATCH + "/d1," + SCRATCH + "/d2")
            .set("spark.locality.wait", "0");
    }

    /** The same with faro's writer, and no falling back. */
    static SparkConf faroConf() {
        return conf()
            .set("spark.shuffle.manager", "org.apache.spark.shuffle.faro.FaroShuffleManager")
            .set("spark.shuffle.faro.strict", "true");
    }

    /** Two task threads in this JVM. One session is open at a time. */
    static SparkSession local(SparkConf conf) {
        return SparkSession.builder().config(conf.setIfMissing("spark.master", "local[2]"))
            .getOrCreate();
    }

    /** Two executor processes, both registered by the time this returns. */
    static SparkSession cluster(SparkConf conf) throws InterruptedException {
        SparkSession spark = connect(conf, "local-cluster[" + EXECUTORS + ",1,1024]");
        awaitExecutors(spark);
        return spark;
    }

    static SparkSession connect(SparkConf conf, String master) {
        conf.setMaster(master)
            .set("spark.executor.extraClassPath",
                 BUILD + "/faro-spark.jar:" + BUILD + "/spark/tests.jar")
            .setIfMissing("spark.executor.extraJavaOptions",
                          "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
        return SparkSession.builder().config(conf).getOrCreate();
    }

    static void awaitExecutors(SparkSession spark) throws InterruptedException {
        await("the executors' block managers to register",
              () -> spark.sparkContext().getExecutorMemoryStatus().size() > EXECUTORS);
    }

    /** The rows as text: as they come if the query ends in an ORDER BY, and otherwise sorted. */
    static List<String> answer(SparkSession spark, String sql) {
        return rows(spark.sql(sql), sql);
    }

    static List<String> rows(Dataset<Row> query, String sql) {
        List<String> rows = new ArrayList<>();
        for (Row row : query.collectAsList())
            rows.add(row.toString());
        if (!sql.toUpperCase(Locale.ROOT).matches("(?s).*ORDER BY[^)]*"))
            rows.sort(null);
        return rows;
    }

    /** Stock Spark's answer to each query, from a session of its own. */
    static Map<String, List<String>> stockAnswers(Iterable<String> queries) {
        Map<String, List<String>> answers = new LinkedHashMap<>();
        SparkSession spark = local(conf().set("spark.sql.shuffle.partitions", "2"));
        for (String sql : queries)
            answers.put(sql, answer(spark, sql));
        spark.stop();
        return answers;
    }

    /** Runs the command, which must succeed. */
    static void faro(String... arguments) throws Exception {
        ProcessBuilder faro = new ProcessBuilder(BUILD.resolve("faro").toString()).inheritIO();
        faro.command().addAll(List.of(arguments));
        faro.environment().remove("LD_PRELOAD");
        expectEqual(0, faro.start().waitFor(), "the status of " + faro.command());
    }

    /** How many files in the scratch directory have such a name. */
    static int countFiles(String pattern) {
        return countFiles(SCRATCH.toFile(), pattern);
    }

    /** java.io, since other files come and go meanwhile. */
    private static int countFiles(File file, String pattern) {
        File[] children = file.listFiles();
        if (children == null)
            return file.getName().matches(pattern) ? 1 : 0;
        return Arrays.stream(children).mapToInt(child -> countFiles(child, pattern)).sum();
    }

    static void expectRows(List<String> expected, List<String> actual) {
        expect(!expected.isEmpty(), "an empty answer proves nothing");
        expectEqual(expected.size(), actual.size(), "the number of rows");
        for (int i = 0; i < expected.size(); i++)
            expectEqual(expected.get(i), actual.get(i), "row " + i);
    }

    static void expect(boolean holds, String otherwise) {
        if (!holds)
            throw new AssertionError(otherwise);
    }

    static void expectEqual(Object expected, Object actual, String what) {
        expect(Objects.equals(expected, actual),
               what + ": expected " + expected + ", got " + actual);
    }

    static void expectFailure(String words, Body body) {
        try {
            body.run();
        } catch (Exception failure) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause())
                if (cause.toString().contains(words))
                    return;
            throw new AssertionError("a failure without '" + words + "': " + failure, failure);
        }
        throw new AssertionError("no failure, where one with '" + words + "' was due");
    }

    /** The limit is there only to end a hang. */
    static void await(String what, java.util.function.BooleanSupplier done)
        throws InterruptedException {
        for (long began = System.nanoTime(); !done.getAsBoolean(); Thread.sleep(50))
            expect(System.nanoTime() - began < 300e9, "gave up waiting for " + what);
    }

    /** Runs one case. A failure is reported, and the others still run. */
    static void test(String name, Body body) {
        long began = System.nanoTime();
        try {
            body.run();
            passed++;
            System.out.printf("  ok    %s (%.1f s)%n", name, (System.nanoTime() - began) / 1e9);
        } catch (Exception | AssertionError failure) {
            failed++;
            System.out.printf("  FAIL  %s: %.600s%n", name, failure);
            failure.printStackTrace();
        }
    }

    static void skip(String name, String why) {
        System.out.printf("  skip  %s: %s%n", name, why);
    }

    /** Runs a test class's cases, and ends the JVM whatever threads Spark has left. */
    static void run(Body cases) {
        try {
            cases.run();
        } catch (Exception | AssertionError failure) {
            failed++;
            failure.printStackTrace();
        }
        System.out.printf("  %d passed, %d failed%n", passed, failed);
        System.exit(failed == 0 && passed > 0 ? 0 : 1);
    }
}
