import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataTypes;

/** FaroSort gives the answers of Spark's sort, and leaves to that what it cannot do. */
final class Sorts {
    static final String ENABLED = "spark.shuffle.faro.sort.enabled";
    static final String FORCE_SPILL = "spark.shuffle.spill.numElementsForceSpillThreshold";
    private static final String RADIX = "spark.sql.sort.enableRadixSort";
    private static final String ADAPTIVE = "spark.sql.adaptive.enabled";
    private static final int NEVER = Integer.MAX_VALUE;
    private static final int CASES =
        Integer.parseInt(System.getenv().getOrDefault("FARO_SORT_CASES", "30"));

    /** Queries of the views that open() makes, each with a total order. */
    private static final List<String> QUERIES = List.of(
        "SELECT * FROM a JOIN b USING (k) ORDER BY k DESC, id, other",
        "SELECT * FROM a FULL JOIN b ON a.k = b.k AND id % 2 = other % 2 ORDER BY id, other",
        "SELECT id, rank() OVER w, lag(k) OVER w FROM a "
            + "WINDOW w AS (PARTITION BY k ORDER BY id % 7 DESC, id) ORDER BY k, id",
        "SELECT id % 9, max(k), min(k) FROM a GROUP BY 1, id % 2 ORDER BY 2, 3, 1",
        "SELECT * FROM a ORDER BY nullif(k, (SELECT max(k) FROM b)), id");

    private static SparkSession spark;

    private Sorts() {
    }

    static SparkConf conf() {
        return Harness.faroConf()
            .set("spark.sql.extensions", "org.apache.spark.shuffle.faro.FaroExtensions")
            .set("spark.sql.autoBroadcastJoinThreshold", "-1")
            .set("spark.sql.shuffle.partitions", "2")
            .set("spark.unsafe.exceptionOnMemoryLeak", "true");
    }

    static void test() {
        open(conf());
        Harness.test(CASES + " random schemas and sort orders", Sorts::random);
        Harness.test("joins, windows, aggregates and subqueries", Sorts::queries);
        Harness.test("equal sorts are computed once", Sorts::reuse);
        Harness.test("a write that sorts by its partition column", Sorts::writing);
        Harness.test("sorts that stay with Spark", Sorts::staying);
        Harness.test("Spark's sort takes over in the middle", Sorts::handingOver);
        SortPressure.test(spark);
        Reading.test(spark);
        spark.stop();

        open(conf().set("spark.io.encryption.enabled", "true"));
        Harness.test("encrypted spills stay with Spark's sort", () -> {
            expectStays("SELECT * FROM a SORT BY k", "does not encrypt its spills");
        });
        spark.stop();
        Host.testWithSmallDisk("a sort on a full disk", dir -> {
            open(conf().set("spark.local.dir", dir.toString()).set(ADAPTIVE, "false"));
            try {
                SortPressure.fullDisk(spark);
            } finally {
                spark.stop();
            }
        });
        Harness.test("without its library, the sort is Spark's", Sorts::withoutLibrary);
    }

    /** For after io_uring has been refused. */
    static void testWithoutUring() {
        open(conf());
        Harness.test("a sort without io_uring", () -> compare("SELECT * FROM a SORT BY k", 100));
        spark.stop();
    }

    private static void open(SparkConf conf) {
        spark = Harness.local(conf);
        spark
            .sql("SELECT id, nullif(string(hash(id % 150)), string(hash(7L))) k "
                 + "FROM range(0, 900, 1, 2)")
            .createOrReplaceTempView("a");
        spark.sql("SELECT string(hash(id % 99 * 2)) k, id other FROM range(0, 200, 1, 2)")
            .createOrReplaceTempView("b");
    }

    private record Answer(InternalRow[] rows, String plan) {
    }

    private static Answer run(String sql) {
        Dataset<Row> query = spark.sql(sql);
        InternalRow[] rows = query.queryExecution().executedPlan().executeCollect();
        // An adaptive plan ends with the plan that it began with.
        String plan = query.queryExecution().executedPlan().toString().split("== Initial Plan")[0];
        return new Answer(rows, plan);
    }

    /** Compares rows byte for byte, in order, spilling after each of those numbers of rows. */
    private static String compare(String sql, int... spillRows) {
        spark.conf().set(ENABLED, false);
        Answer stock = run(sql), ours = null;
        spark.conf().unset(ENABLED);
        Harness.expect(stock.rows.length > 0 && !stock.plan.contains("FaroSort"), stock.plan);
        for (int rows : spillRows) {
            SparkEnv.get().conf().set(FORCE_SPILL, Integer.toString(rows));
            try {
                ours = run(sql);
            } finally {
                SparkEnv.get().conf().remove(FORCE_SPILL);
            }
            Harness.expect(ours.plan.contains("FaroSort") && !ours.plan.contains(" Sort ["),
                           ours.plan);
            Harness.expectEqual(-1, Arrays.mismatch(stock.rows, ours.rows),
                                "the first row that differs in " + sql);
        }
        return ours.plan;
    }

    /** Spark's own order of ties is the input's only without its radix sort and its spills. */
    private static void random() throws Exception {
        spark.conf().set(RADIX, false);
        long handedOver = linesWith("goes to Spark's sort");
        for (int seed = 0; seed < CASES; seed++) {
            RandomTable table = new RandomTable(seed);
            spark.createDataFrame(table.rows, table.schema)
                .coalesce(1)
                .createOrReplaceTempView("t");
            try {
                compare("SELECT * FROM t SORT BY " + table.order, NEVER, 50 + seed % 99);
            } catch (AssertionError failure) {
                throw new AssertionError("seed " + seed + ", " + table.schema.sql() + ": " +
                                         failure.getMessage());
            }
        }
        Harness.expectEqual(handedOver, linesWith("goes to Spark's sort"), "handovers");
        spark.conf().unset(RADIX);
    }

    private static void queries() {
        for (boolean adaptive : new boolean[] {false, true}) {
            spark.conf().set(ADAPTIVE, adaptive);
            for (String sql : QUERIES)
                compare(sql, adaptive ? NEVER : 70);
        }
    }

    private static void reuse() {
        String ranked = "(SELECT id, rank() OVER (PARTITION BY k ORDER BY id) r FROM a)";
        String plan = compare("SELECT * FROM " + ranked + " x JOIN " + ranked +
                                  " y ON string(x.id) = string(y.id) ORDER BY x.r, x.id",
                              NEVER);
        Harness.expect(plan.matches("(?s).*ReusedExchange[^\n]*hashpartitioning\\(cast.*"), plan);
    }

    /** The writer opens a file whenever that column changes, and fails if the file exists. */
    private static void writing() {
        String path = Harness.SCRATCH.resolve("written").toString();
        Dataset<Row> rows = spark.sql("SELECT id, concat('p', id % 3) p FROM range(0, 3000, 1, 1)");
        spark.udf().register("watched", (UDF1<Long, Long>)id -> {
            Harness.expect(id < 2999 || Host.heapBlocks() > 0, "faro is not sorting");
            return id;
        }, DataTypes.LongType);
        rows.selectExpr("watched(id) id", "p").write().partitionBy("p").csv(path);
        Dataset<Row> written = spark.read().schema(rows.schema()).csv(path);
        Harness.expectRows(Harness.rows(rows, ""), Harness.rows(written, ""));
    }

    private static long linesWith(String words) throws IOException {
        return Files.readAllLines(Harness.SCRATCH.resolve("driver.log"))
            .stream()
            .filter(line -> line.contains("FaroSort: ") && line.contains(words))
            .count();
    }

    private static void expectStays(String sql, String reason) throws IOException {
        String plan = run(sql).plan;
        Harness.expect(plan.contains("Sort [") && !plan.contains("FaroSort"), plan);
        if (reason != null)
            Harness.expectEqual(1L, linesWith(reason), "log lines with '" + reason + "'");
    }

    private static void staying() throws IOException {
        expectStays("SELECT * FROM a SORT BY id DESC", null);
        expectStays("SELECT * FROM a SORT BY k, array(id)", "a key is of type array<bigint>");
        expectStays("SELECT explode(array(string(id), 'b')) x FROM a SORT BY x", "or an explode");
        if (!spark.version().startsWith("3."))
            expectStays("SELECT * FROM a SORT BY k COLLATE UTF8_LCASE", "collate UTF8_LCASE");
        spark.conf().set(ENABLED, "maybe");
        Harness.expectFailure("must be true or false", () -> run("SELECT * FROM a SORT BY k"));
        spark.conf().unset(ENABLED);
    }

    private static void handingOver() throws IOException {
        String sizes = "CASE id WHEN 20 THEN 1000000 WHEN 30 THEN 100000 WHEN %d THEN 9000000 "
                       + "ELSE 1 END";
        for (int large : new int[] {-1, 0, 60})
            compare("SELECT string(id % 7) k, id, repeat('x', " + sizes.formatted(large) +
                        ") FROM range(0, 99, 1, 1) SORT BY k",
                    NEVER);
        Harness.expectEqual(2L, linesWith("need more than 4 MiB"), "log lines");

        // Together, the partitions' batches would not fit in the heap.
        spark.range(0, 300, 1, 300)
            .selectExpr("string(id) k", "repeat(string(id % 10), 2200000) v")
            .sortWithinPartitions("k")
            .coalesce(1)
            .write()
            .format("noop")
            .mode("overwrite")
            .save();

        spark.udf().register("fussy", (UDF1<Long, Long>)id -> 1 / (id - 50), DataTypes.LongType);
        compare("SELECT id FROM range(0, 99, 1, 1) SORT BY string(id), fussy(id)", NEVER);
        Harness.expectEqual(1L, linesWith("a key failed"), "log lines");
        Harness.expectFailure("/ by zero",
                              () -> run("SELECT id FROM range(99) SORT BY id % 2, fussy(id)"));
        Host.expectNothingHeld();
    }

    /** Loads the plugin's classes afresh from a jar that seems to have no library. */
    private static void withoutLibrary() throws IOException {
        ClassLoader usual = Thread.currentThread().getContextClassLoader();
        URL[] jar = {Harness.BUILD.resolve("faro-spark.jar").toUri().toURL()};
        try (URLClassLoader bare = new URLClassLoader(jar, usual) {
            @Override
            protected synchronized Class<?> loadClass(String name, boolean resolve)
                throws ClassNotFoundException {
                boolean fresh = name.contains(".faro.") && findLoadedClass(name) == null;
                return fresh ? findClass(name) : super.loadClass(name, resolve);
            }

            @Override
            public InputStream getResourceAsStream(String name) {
                return name.endsWith(".so") ? null : super.getResourceAsStream(name);
            }
        }) {
            Thread.currentThread().setContextClassLoader(bare);
            open(conf());
            compare("SELECT * FROM a SORT BY k", NEVER);
            Harness.expectEqual(2L, linesWith("the jar has no native library"), "log lines");
        } finally {
            spark.stop();
            Thread.currentThread().setContextClassLoader(usual);
        }
    }
}
