import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** Shuffles that combine on the map side, from faro's writer and from Spark's. */
final class Combining {
    private static final int RECORDS = 6000, KEYS = 1500;
    /** Enough that no reducer spills, which it would do with Java's serializer. */
    private static final int PARTITIONS = 8;

    private record Result(List<String> rows, Tally tally) {}

    /** Only Kryo can store it, as in a spill. */
    private static final class Summary {
        long count, sum;

        Summary add(long moreCount, long moreSum) {
            count += moreCount;
            sum += moreSum;
            return this;
        }

        @Override
        public String toString() {
            return count + " values, " + sum + " in all";
        }
    }

    private Combining() {}

    static void test() {
        Harness.test("map-side combine, with and without spills", () -> {
            Result stock = run(Harness.conf());
            Harness.expect(stock.tally.records < 2 * RECORDS, "Spark has combined nothing");
            for (boolean spills : new boolean[] {false, true}) {
                Result ours = run(Harness.faroConf().set(Outputs.FORCE_SPILL,
                                                         "" + (spills ? KEYS / 3 : RECORDS * 2)));
                Harness.expectRows(stock.rows, ours.rows);
                Harness.expectEqual(stock.tally.records, ours.tally.records, "records written");
                Harness.expectEqual(spills, ours.tally.diskSpilled > 0, "whether it spilled");
            }
        });
        SparkSession spark =
            Harness.local(Pressure.conf().set("spark.shuffle.spill.initialMemoryThreshold", "1"));
        Harness.test("a combining map spills for no other consumer", () -> crowded(spark));
        Harness.test("a combining map that fails returns its memory", () -> failing(spark));
        spark.stop();
    }

    /** "Aa" and "BB" have the same hash code. The first map is empty. */
    private static Stream<Tuple2<String, Integer>> pairsOf(int map) {
        return new Random(map).ints(map == 0 ? 0 : RECORDS, 0, KEYS).mapToObj(
            n -> new Tuple2<>(n < 3 ? null : (n % 2 == 0 ? "Aa" : "BB") + n / 2, n + map));
    }

    private static Result run(SparkConf conf) throws Exception {
        SparkSession spark = Harness.local(conf);
        try {
            JavaPairRDD<String, Integer> pairs =
                JavaSparkContext.fromSparkContext(spark.sparkContext())
                    .parallelize(List.of(0, 1, 2), 3)
                    .flatMapToPair(map -> pairsOf(map).iterator());
            // The shuffle has Kryo although the application does not.
            JavaPairRDD<String, Summary> summaries = pairs.combineByKey(
                n -> new Summary().add(1, n), (summary, n) -> summary.add(1, n),
                (a, b) -> a.add(b.count, b.sum), new HashPartitioner(PARTITIONS), true,
                new KryoSerializer(conf));
            List<String> rows = new ArrayList<>();
            Tally tally =
                Tally.of(spark, () -> rows.addAll(summaries.map(Tuple2::toString).collect()));
            rows.sort(null);
            return new Result(rows, tally);
        } finally {
            spark.stop();
        }
    }

    private static void askForEverything() {
        TaskMemoryManager manager = TaskContext.get().taskMemoryManager();
        Harness.expect(manager.getMemoryConsumptionForThisTask() > 0, "the table holds nothing");
        MemoryConsumer other = new MemoryConsumer(manager, manager.getTungstenMemoryMode()) {
            @Override
            public long spill(long size, MemoryConsumer trigger) {
                return 0;
            }
        };
        other.freeMemory(other.acquireMemory(1L << 40));
    }

    private static long countKeys(SparkSession spark, Pairs.Hook hook) {
        return Pairs.map(spark, 200, hook).reduceByKey((a, b) -> a, 2).count();
    }

    private static void crowded(SparkSession spark) throws Exception {
        Tally tally = Tally.of(spark, () -> Harness.expectEqual(200L, countKeys(spark, record -> {
            if (record == 100)
                askForEverything();
        }), "keys"));
        Harness.expectEqual(0L, tally.diskSpilled, "bytes spilled");
        Harness.expectEqual(0L, Pairs.UNRETURNED_BYTES.getAndSet(0), "execution memory");
    }

    private static void failing(SparkSession spark) {
        Harness.expectFailure("no more records", () -> countKeys(spark, record -> {
            if (record == 100)
                throw new IllegalArgumentException("no more records");
        }));
        Harness.expectEqual(0L, Pairs.UNRETURNED_BYTES.getAndSet(0), "execution memory");
    }
}
