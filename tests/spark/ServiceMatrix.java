import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** A cluster for each way to secure `faro serve`. The argument picks clusters by their names. */
public final class ServiceMatrix {
    /** Each reducer's share is above the size from which Spark streams blocks to its disk. */
    private static final String LARGE = "SELECT /*+ REPARTITION(2, id) */ id, md5(string(id)) "
                                        + "FROM range(0, 120000, 1, 2)";
    private static final String JOIN = Pushes.QUERIES.get(0);

    private static Pattern chosen;
    private static Map<String, List<String>> stock;

    private interface Job {
        void run(Standalone cluster) throws Exception;
    }

    public static void main(String[] arguments) {
        chosen = Pattern.compile(arguments[0]);
        Harness.run(() -> {
            stock = Harness.stockAnswers(List.of(LARGE, JOIN));
            for (Security security : Security.values())
                if (security.isInThisSpark())
                    run(security.name(), security, true, ServiceMatrix::fetchesAndPushes);
            run("without the plugin", Security.SASL, false, cluster -> {
                fetches(cluster.start(streaming(Harness.conf())));
                cluster.expectOfEachService("faro_stream_requests_total", count -> count > 0);
            });
            run("a stage before its executors", Security.NONE, true,
                cluster -> Pushes.startsBeforeExecutors(cluster, Harness.faroConf()));
            run("too few hosts to push", Security.NONE, true, cluster -> {
                fetches(
                    cluster.start(conf().set("spark.shuffle.push.mergersMinStaticThreshold", "3")));
                cluster.expectOfEachService("faro_merged_bytes_total", bytes -> bytes == 0);
            });
            run("services without --push", Security.NONE, false, cluster -> {
                fetches(cluster.start(conf().set("spark.shuffle.push.finalize.timeout", "2s")));
            });
        });
    }

    private static void run(String name, Security security, boolean push, Job job) {
        if (!chosen.matcher(name).find())
            return;
        Harness.test("cluster: " + name, () -> {
            try (Standalone cluster = new Standalone(security, push)) {
                job.run(cluster);
            }
        });
    }

    private static SparkConf streaming(SparkConf conf) {
        return conf.set("spark.network.maxRemoteBlockSizeFetchToMem", "400k")
            .set("spark.sql.shuffle.partitions", "8");
    }

    private static SparkConf conf() {
        return Pushes.use(streaming(Harness.faroConf())).set("spark.shuffle.faro.strict", "false");
    }

    /** Ordinary blocks, from the other host's service. */
    private static void fetches(SparkSession spark, String sql) throws Exception {
        Tally tally =
            Tally.of(spark, () -> Harness.expectRows(stock.get(sql), Harness.answer(spark, sql)));
        Harness.expectEqual(0L, tally.failures, "failed tasks");
        Harness.expectEqual(0L, tally.mergedBlocks(), "merged blocks");
        Harness.expect(tally.remoteBytes > 0, "nothing was fetched");
    }

    private static void fetches(SparkSession spark) throws Exception {
        fetches(spark, JOIN);
        fetches(spark, LARGE);
    }

    private static void fetchesAndPushes(Standalone cluster) throws Exception {
        // LARGE's blocks are beyond this size, and no other job's are.
        SparkSession spark =
            cluster.start(conf().set("spark.shuffle.push.maxBlockSizeToPush", "500k"));
        Harness.test("blocks too large to push", () -> fetches(spark, LARGE));
        Pushes.test(spark, stock);
        Harness.test("push: combined, from either writer", () -> Pushes.combines(spark));
        Harness.test("push: a stage that is run again", () -> Pushes.reruns(spark));
        cluster.expectOfEachService("faro_merged_bytes_total", bytes -> bytes > 1_000_000);
    }
}
