import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** Two executors fetch through `faro serve`, and give the answers of stock Spark. */
public final class ServiceTest {
    private static final String ROWS = "(SELECT id, id % 1000 AS k, md5(string(id)) AS s FROM ";
    private static final String FEW = ROWS + "range(0, 6000, 1, 4))";
    private static final String MANY = ROWS + "range(0, 120000, 1, 4))";

    private static final String REPARTITION =
        "SELECT spark_partition_id(), * FROM (SELECT /*+ REPARTITION(5, k) */ * FROM " + FEW + ")";
    private static final String GROUP_BY =
        "SELECT k, count(*), sum(id), sum(crc32(s)) FROM " + FEW + " GROUP BY k";
    private static final String JOIN =
        "SELECT /*+ MERGE(a) */ a.s, b.s FROM " + FEW + " a JOIN " + FEW + " b ON a.k = b.id";
    private static final String SORT = "SELECT s, id FROM " + FEW + " ORDER BY s";
    /** Each reducer's share is above the size from which Spark streams blocks to its disk. */
    private static final String LARGE =
        "SELECT * FROM (SELECT /*+ REPARTITION(2, id) */ * FROM " + MANY + ")";
    private static final long LARGE_BYTES_LEAST = 1 << 20;

    private static Tap tap;
    private static SparkSession spark;
    private static Map<String, List<String>> stock;

    public static void main(String[] arguments) {
        Harness.run(() -> {
            stock = Harness.stockAnswers(List.of(REPARTITION, GROUP_BY, JOIN, SORT, LARGE));
            tap = new Tap();
            spark = Harness.cluster(conf());

            Harness.test("repartition", () -> check(REPARTITION, tap.plainFetches, tap.chunks));
            Harness.test("group-by, by batch fetch", () -> check(GROUP_BY, tap.batchFetches));
            Harness.test("join", () -> check(JOIN));
            Harness.test("sort", () -> check(SORT));
            Harness.test("stream fetch", ServiceTest::streams);
            Harness.test("a kill amid chunks", () -> survivesKill(JOIN, 50_000));
            Harness.test("a kill amid a stream", () -> survivesKill(LARGE, LARGE_BYTES_LEAST / 2));
            Harness.test("removing the outputs of dead executors", ServiceTest::removes);
            spark.stop();
            Harness.test("SIGTERM", () -> Harness.expect(tap.service().stop() > 0, "none sent"));
        });
    }

    private static SparkConf conf() {
        return Service.use(Harness.conf(), tap.port())
            .set("spark.sql.shuffle.partitions", "8")
            .set("spark.network.maxRemoteBlockSizeFetchToMem", "400k")
            .set("spark.shuffle.service.removeShuffle", "true")
            .set("spark.shuffle.io.retryWait", "1s")
            // Spark must not hide a failed fetch by running its task, or the maps, again.
            .set("spark.stage.maxConsecutiveAttempts", "1")
            .set("spark.task.maxFailures", "1");
    }

    /** Bytes must cross the wire, and each of `requests` must be among what asks for them. */
    private static void check(String sql, AtomicLong... requests) {
        Arrays.stream(requests).forEach(count -> count.set(0));
        tap.replyBytes.set(0);
        Harness.expectRows(stock.get(sql), Harness.answer(spark, sql));
        Harness.expect(tap.replyBytes.get() > 10_000, "only " + tap.replyBytes + " bytes crossed");
        for (AtomicLong count : requests)
            Harness.expect(count.get() > 0, "Spark did not send the request that is under test");
    }

    private static void streams() {
        check(LARGE, tap.streams);
        Harness.expect(tap.replyBytes.get() > LARGE_BYTES_LEAST, "too few bytes crossed");
    }

    private static void survivesKill(String sql, long afterBytes) {
        tap.killAfter(afterBytes);
        check(sql, tap.restarts);
        Harness.expectEqual((long) Harness.EXECUTORS, tap.registrations.get(), "registrations");
    }

    private static void removes() throws InterruptedException {
        JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
        JavaPairRDD<Integer, Iterable<Integer>> groups =
            context.parallelize(List.of(1, 2), 2).mapToPair(n -> new Tuple2<>(n, n)).groupByKey(2);
        Harness.expectEqual(2L, groups.count(), "groups");
        int shuffle = spark.sparkContext().newShuffleId() - 1;
        String files = "shuffle_" + shuffle + "_.*\\.(data|index)";
        Harness.expectEqual(4, Harness.countFiles(files), "files before");

        for (String executor : List.of("0", "1"))
            Harness.expect(spark.sparkContext().killExecutor(executor), "no such executor");
        Harness.await("the executors to go",
                      () -> SparkEnv.get().blockManager().master().getMemoryStatus().size() == 1);
        tap.removals.set(0);
        SparkEnv.get().blockManager().master().removeShuffle(shuffle, true);
        Harness.expect(tap.removals.get() > 0, "Spark did not ask the service");
        Harness.expectEqual(0, Harness.countFiles(files), "files after");
        Reference.reachabilityFence(groups);
    }
}
