import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Two executors with faro's writer, in strict mode, give the answers of stock Spark. */
public final class ClusterTest {
    private static final String LEFT =
        "(SELECT id, nullif(id % 700, 13) AS k, md5(string(id)) AS s FROM range(0, 4000, 1, 3))";
    private static final String RIGHT =
        "(SELECT id * 3 AS k, repeat('r', int(id % 40)) AS t FROM range(0, 400, 1, 2))";
    private static final String LARGE =
        "(SELECT id, md5(string(id)) AS s FROM range(0, 60000, 1, 2))";
    private static final String SKEWED =
        "(SELECT id, if(id % 10 > 0, 3, id % 999) AS k, md5(string(id)) AS s "
        + "FROM range(0, 9000, 1, 4))";
    private static final int SPILL_RECORDS = 7000;

    private static final Map<String, String> QUERIES = new LinkedHashMap<>();
    private static Map<String, List<String>> stock;
    private static SparkSession spark;

    static {
        QUERIES.put("repartition", repartition(5, LEFT));
        QUERIES.put("repartition beyond the bypass threshold", repartition(33, LEFT));
        QUERIES.put("round robin", "SELECT /*+ REPARTITION(4) */ * FROM " + LEFT);
        QUERIES.put("group-by", "SELECT k, count(*), max(s), count(DISTINCT id % 3) FROM " + LEFT +
                                    " GROUP BY k");
        for (String type : List.of("INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"))
            QUERIES.put(type + " join", "SELECT * FROM " + LEFT + " a " + type + " JOIN " + RIGHT +
                                            " b ON a.k = b.k");
        QUERIES.put("CROSS join", "SELECT * FROM (SELECT DISTINCT k % 20 FROM " + LEFT +
                                      ") CROSS JOIN (SELECT DISTINCT t FROM " + RIGHT + ")");
        QUERIES.put("hash join", "SELECT /*+ SHUFFLE_HASH(b) */ * FROM " + LEFT + " a JOIN " +
                                     RIGHT + " b USING (k)");
        QUERIES.put("skew join", "SELECT * FROM " + SKEWED + " JOIN " + RIGHT + " USING (k)");
        QUERIES.put("order-by", "SELECT * FROM " + LEFT + " ORDER BY k DESC, s");
        QUERIES.put("windows", "SELECT id, rank() OVER w, sum(id) OVER w, lag(s) OVER w FROM " +
                                   LEFT + " WINDOW w AS (PARTITION BY k % 50 ORDER BY s)");
        QUERIES.put("empty maps",
                    repartition(3, "(SELECT id FROM range(0, 600, 1, 6) WHERE id DIV 100 = 4)"));
        QUERIES.put("rows of several MB",
                    "SELECT id, length(s), md5(s) FROM (SELECT /*+ REPARTITION(3, id) */ id, "
                        + "repeat(md5(string(id)), int(id % 3 * 150000 + 1)) AS s "
                        + "FROM range(0, 9, 1, 2))");
        QUERIES.put("forced spills", repartition(7, LARGE));
    }

    private static String repartition(int partitions, String table) {
        return "SELECT spark_partition_id(), * FROM (SELECT /*+ REPARTITION(" + partitions +
            ", id) */ * FROM " + table + ")";
    }

    public static void main(String[] arguments) {
        Harness.run(() -> {
            stock = Harness.stockAnswers(
                Stream.concat(QUERIES.values().stream(), Pushes.QUERIES.stream()).toList());
            spark = Harness.cluster(conf());
            for (String name : QUERIES.keySet())
                Harness.test(name, () -> check(name));
            Harness.test("Kryo", () -> Pairs.check(spark, 9000, 30, record -> {}));
            Harness.test("a failed task's retry", ClusterTest::retries);
            spark.stop();
            withService();
        });
    }

    private static SparkConf conf() {
        return Harness.faroConf()
            .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .set("spark.shuffle.sort.bypassMergeThreshold", "20")
            .set("spark.shuffle.spill.numElementsForceSpillThreshold", "" + SPILL_RECORDS)
            .set("spark.sql.autoBroadcastJoinThreshold", "-1")
            .set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "64k")
            .set("spark.sql.adaptive.coalescePartitions.minPartitionSize", "32k")
            .set("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", "64k");
    }

    private static void check(String name) throws Exception {
        String sql = QUERIES.get(name);
        Dataset<Row> query = spark.sql(sql);
        Tally tally =
            Tally.of(spark, () -> Harness.expectRows(stock.get(sql), Harness.rows(query, sql)));
        Harness.expect(tally.maps > 1 && tally.bytes > 0, "nothing was shuffled");
        Harness.expectEqual(0L, tally.failures, "failed tasks");
        String plan = query.queryExecution().executedPlan().toString();
        switch (name) {
            case "group-by" -> Harness.expect(plan.contains("coalesced"), plan);
            case "skew join" -> Harness.expect(plan.contains("skew=true"), plan);
            case "forced spills" -> Harness.expect(tally.diskSpilled > 0, "nothing spilled");
            case "rows of several MB" -> Harness.expect(tally.bytes > 50_000, "rows were pruned");
            default -> {}
        }
    }

    private static void retries() throws Exception {
        Tally tally = Tally.of(spark, () -> Pairs.check(spark, 9000, 4, record -> {
            if (record == SPILL_RECORDS + 1000 && TaskContext.get().attemptNumber() == 0)
                throw new IllegalStateException("the first attempt fails, after a spill");
        }));
        Harness.expectEqual(1L, tally.failures, "failed tasks");
    }

    /** One of ServiceMatrix's clusters, which are too slow to run all of them each time. */
    private static void withService() throws Exception {
        try (Standalone cluster = new Standalone(Security.AES_V2, true)) {
            spark = cluster.start(Pushes.use(conf()));
            for (String name : List.of("forced spills", "empty maps", "skew join"))
                Harness.test(name + ", with faro serve, AES and push", () -> check(name));
            Pushes.test(spark, stock);
            Harness.test("the services sent and merged", () -> {
                cluster.expectOfEachService("faro_sent_bytes_total", bytes -> bytes > 0);
                cluster.expectOfEachService("faro_merged_bytes_total", bytes -> bytes > 1_000_000);
            });
        }
    }
}
