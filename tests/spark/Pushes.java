import java.io.Serializable;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.memory.UnifiedMemoryManager;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.shuffle.faro.FaroShuffleManager;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.Utils;
import scala.Tuple2;

/** With spark.shuffle.faro.push, reducers read merged blocks and give the right answers. */
final class Pushes {
    private static final String ROWS =
        "(SELECT id, id % 1000 AS k, md5(string(id)) AS s FROM range(0, 6000, 1, 4))";
    private static final String JOIN =
        "SELECT /*+ MERGE(a) */ a.s, b.s FROM " + ROWS + " a JOIN " + ROWS + " b ON a.k = b.id";
    static final List<String> QUERIES = List.of(JOIN);

    private static final int MAPS = 6, PARTITIONS = 4;
    private static final List<Integer> NUMBERS = IntStream.range(0, 6000).boxed().toList();

    private Pushes() {}

    /** Stages wait for every push, however small the shuffle and slow the machine. */
    static SparkConf use(SparkConf conf) {
        return conf.set("spark.shuffle.faro.push", "true")
            .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .set("spark.shuffle.push.minShuffleSizeToWait", "0")
            .set("spark.shuffle.push.finalize.timeout", "300s")
            .set("spark.shuffle.push.results.timeout", "300s")
            .set("spark.sql.shuffle.partitions", "8");
    }

    static void test(SparkSession spark, Map<String, List<String>> stock) {
        Harness.test("push: local and remote chunks", () -> readsBothHosts(spark));
        for (boolean adaptive : new boolean[] {false, true}) {
            Harness.test("push: a join, adaptive " + adaptive, () -> {
                spark.conf().set("spark.sql.adaptive.enabled", adaptive);
                expectMerged(2 * 4 * 8, Tally.of(spark, () -> {
                    Harness.expectRows(stock.get(JOIN), Harness.answer(spark, JOIN));
                }));
            });
        }
        Harness.test("push: cleaning removes the merged files", () -> cleans(spark));
        Harness.test("push: executors are not in Spark's testing mode", () -> {
            Harness.expectEqual(List.of(false),
                                numbers(spark, 1).map(n -> Utils.isTesting()).take(1), "testing");
        });
    }

    private static void expectMerged(long blocks, Tally tally) {
        Harness.expectEqual(0L, tally.failures, "failed tasks");
        Harness.expectEqual(0L, tally.mergeFallbacks, "merged chunks that Spark gave up on");
        Harness.expectEqual(blocks, tally.mergedBlocks(), "merged blocks");
    }

    private static JavaRDD<Integer> numbers(SparkSession spark, int maps) {
        return JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(NUMBERS, maps);
    }

    private static JavaPairRDD<Integer, Integer> shuffle(JavaRDD<Integer> numbers) {
        return numbers.mapToPair(n -> new Tuple2<>(n, n))
            .partitionBy(new HashPartitioner(PARTITIONS));
    }

    private static int shuffleId(JavaPairRDD<?, ?> shuffled) {
        return ((ShuffleDependency<?, ?, ?>)shuffled.rdd().dependencies().head()).shuffleId();
    }

    private static void expectNumbers(List<Integer> numbers) {
        Harness.expect(numbers.stream().sorted().toList().equals(NUMBERS),
                       "numbers were lost or repeated");
    }

    /** One task reads every partition, so half of them are another host's. */
    private static void readsBothHosts(SparkSession spark) throws Exception {
        Tally tally = Tally.of(spark, () -> Pairs.check(spark, 9000, 30, record -> {}));
        expectMerged(30, tally);
        Harness.expectEqual(15L, tally.remoteMergedBlocks, "remote merged blocks");
    }

    private static void cleans(SparkSession spark) throws Exception {
        JavaPairRDD<Integer, Integer> pairs = shuffle(numbers(spark, MAPS));
        expectMerged(MAPS * PARTITIONS,
                     Tally.of(spark, () -> expectNumbers(pairs.values().collect())));
        int shuffle = shuffleId(pairs);
        String files =
            "shuffleMerged_" + spark.sparkContext().applicationId() + "_" + shuffle + "_.*";
        Harness.expectEqual(3 * PARTITIONS, Harness.countFiles(files), "merged files");
        spark.sparkContext().cleaner().get().doCleanupShuffle(shuffle, false);
        Harness.await("the merged files to go", () -> Harness.countFiles(files) == 0);
        Reference.reachabilityFence(pairs);
    }

    /** Kryo under another name, which faro leaves to Spark's writer. */
    private static final class OtherSerializer extends Serializer implements Serializable {
        private static final long serialVersionUID = 1;

        @Override
        public SerializerInstance newInstance() {
            return SparkEnv.get().serializer().newInstance();
        }

        @Override
        public boolean supportsRelocationOfSerializedObjects() {
            return true;
        }
    }

    /** Merges the blocks of a shuffle that combines, from faro's writer and from Spark's. */
    static void combines(SparkSession spark) throws Exception {
        for (Serializer serializer : List.of(SparkEnv.get().serializer(), new OtherSerializer())) {
            JavaPairRDD<Integer, Integer> sums =
                numbers(spark, MAPS)
                    .mapToPair(n -> new Tuple2<>(n, n))
                    .combineByKey(n -> n, Integer::sum, Integer::sum,
                                  new HashPartitioner(PARTITIONS), true, serializer);
            expectMerged(MAPS * PARTITIONS,
                         Tally.of(spark, () -> expectNumbers(sums.values().collect())));
        }
        Harness.expect(Files.readString(Harness.SCRATCH.resolve("driver.log"))
                           .contains("Spark's writer: its serializer is Pushes$OtherSerializer"),
                       "Spark's writer was not used");
    }

    /**
     * A round robin over a shuffle's output is not repeatable. After a failed fetch Spark runs all
     * of its maps again, under a new merge id and with the mergers forgotten.
     */
    static void reruns(SparkSession spark) throws Exception {
        JavaRDD<Integer> unrepeatable = shuffle(numbers(spark, MAPS)).values().repartition(3);
        JavaPairRDD<Integer, Integer> pairs = shuffle(unrepeatable);
        int shuffle = shuffleId(pairs);
        JavaRDD<Integer> failingOnce = pairs.values().coalesce(1).map(n -> {
            if (TaskContext.get().stageAttemptNumber() == 0)
                throw new FetchFailedException(SparkEnv.get().blockManager().shuffleServerId(),
                                               shuffle, 0, 0, 0, "on purpose", null);
            return n;
        });
        Tally tally = Tally.of(spark, () -> expectNumbers(failingOnce.collect()));
        Harness.expectEqual(1L, tally.failures, "failed tasks");
        Harness.expect(tally.remoteMergedBlocks > 0, "no merged block was fetched");
        String files = "shuffleMerged_" + spark.sparkContext().applicationId() + "_" + shuffle;
        Harness.await("the first run's files to go",
                      () -> Harness.countFiles(files + "_1_.*") == 0);
        Harness.expectEqual(3 * PARTITIONS, Harness.countFiles(files + "_2_.*"),
                            "the rerun's files");
    }

    /** The first stage is submitted while there is no host to merge on. */
    static void startsBeforeExecutors(Standalone cluster, SparkConf conf) throws Exception {
        // The first maps may push nothing, so only the timeout ends the stage.
        SparkSession spark =
            cluster.connect(use(conf).set("spark.shuffle.push.finalize.timeout", "10s"));
        Tally tally = Tally.of(spark, () -> {
            JavaFutureAction<List<Integer>> job =
                shuffle(numbers(spark, MAPS)).values().collectAsync();
            Harness.await(
                "the stage",
                () -> spark.sparkContext().statusTracker().getActiveStageIds().length > 0);
            cluster.startWorkers();
            expectNumbers(job.get());
        });
        Harness.expect(tally.mergedBlocks() > 0, "no merged block was read");
    }

    static void testSettings() {
        refuses("spark.shuffle.service.enabled", "false");
        refuses("spark.shuffle.push.enabled", "false");
        refuses("spark.io.encryption.enabled", "true");
        refuses("spark.testing", "false");
        refuses("spark.serializer", "org.apache.spark.serializer.JavaSerializer");
        Harness.test("push leaves Spark's memory and ports as they were", () -> {
            SparkConf before = driverConf("k8s://host"), after = before.clone();
            new FaroShuffleManager(after);
            Harness.expect(Utils.isPushBasedShuffleEnabled(after, true, true), "push is off");
            Harness.expect(!Utils.isTesting(), "Spark is in its testing mode");
            Harness.expectEqual(Utils.portMaxRetries(before), Utils.portMaxRetries(after), "ports");
            Harness.expectEqual(UnifiedMemoryManager.apply(before, 1).maxHeapMemory(),
                                UnifiedMemoryManager.apply(after, 1).maxHeapMemory(), "memory");
        });
        Harness.test("push under YARN needs no testing flag", () -> {
            SparkConf conf = driverConf("yarn");
            new FaroShuffleManager(conf);
            Harness.expect(Utils.isPushBasedShuffleEnabled(conf, true, true), "push is off");
            Harness.expect(!conf.contains("spark.testing"), "the flag is set");
        });
        Harness.test("push in local mode is a warning", () -> {
            try (SparkSession spark = Harness.local(use(Harness.faroConf()))) {
                expectNumbers(shuffle(numbers(spark, MAPS)).values().collect());
            }
            Harness.expect(Files.readString(Harness.SCRATCH.resolve("driver.log"))
                               .contains("push has no effect in local mode"),
                           "no warning");
        });
    }

    private static SparkConf driverConf(String master) {
        return use(Harness.faroConf())
            .setMaster(master)
            .set("spark.executor.id", "driver")
            .set("spark.shuffle.service.enabled", "true");
    }

    private static void refuses(String key, String value) {
        Harness.test("push is refused with " + key + "=" + value, () -> {
            SparkConf conf = driverConf("spark://host:7077").set(key, value);
            Harness.expectFailure("spark.shuffle.faro.push needs " + key,
                                  () -> new FaroShuffleManager(conf));
        });
    }
}
