import java.io.File;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.TaskCompletionListener;

/** The sort's memory and its failures: what it is charged, gives back, and leaves behind. */
final class SortPressure {
    private static final int VALUE_BYTES = 1000, LIMIT_BYTES = 64 << 20, UNCHARGED_BYTES = 16 << 20;
    private static final String MEMORY = "spark.shuffle.faro.memory";
    private static final Hook NOTHING = row -> {};
    private static final AtomicInteger SEEN = new AtomicInteger();

    private static SparkSession spark;

    /** Runs in the task, before the row of that number. */
    private interface Hook extends Serializable {
        void at(int row) throws Exception;
    }

    private SortPressure() {}

    static void test(SparkSession session) {
        spark = session;
        spark.conf().set("spark.sql.adaptive.enabled", false);
        Harness.test("a sort is charged and limited; spills use every dir", SortPressure::limited);
        Harness.test("a sort spills when Spark asks, also while it is read", SortPressure::asked);
        Harness.test("a sort goes on when Spark grants nothing", SortPressure::starved);
        Harness.test("a sort in 1m, which takes several merges", SortPressure::cramped);
        Harness.test("a join frees the sort that it has not read", SortPressure::unread);
        Harness.test("a sort that is killed", SortPressure::killed);
        Harness.test("the system refuses a sort its memory", SortPressure::noMemory);
        Harness.test("100 sorts leave nothing", SortPressure::hundredQueries);
    }

    private static byte[] value(int key) {
        byte[] value = new byte[VALUE_BYTES];
        new Random(key).nextBytes(value);
        return value;
    }

    /** The keys below `count`, out of order, from a source that never looks for a kill. */
    private static Dataset<Row> sorted(int count, Hook reading) {
        JavaRDD<Row> rows = JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(List.of(0), 1).mapPartitions(one -> {
                Pairs.auditAtTaskEnd();
                return one;
            }).flatMap(none -> new Iterator<Row>() {
                private int row;

                @Override
                public boolean hasNext() {
                    return row < count;
                }

                @Override
                public Row next() {
                    try {
                        reading.at(row);
                    } catch (Exception failure) {
                        throw new IllegalStateException(failure);
                    }
                    int key = (int)(row++ * 7919L % count);
                    byte[] bigEndian = ByteBuffer.allocate(Integer.BYTES).putInt(key).array();
                    return RowFactory.create(bigEndian, value(key));
                }
            });
        return spark.createDataFrame(rows, StructType.fromDDL("k binary, v binary"))
            .sortWithinPartitions("k");
    }

    /** Sorts and checks the rows. Returns the sort's node. */
    private static SparkPlan check(int count, Hook reading, Hook giving) {
        Dataset<Row> query = sorted(count, reading);
        query.queryExecution().toRdd().toJavaRDD().foreachPartition(rows -> {
            int key = 0;
            for (; rows.hasNext(); key++) {
                var row = rows.next();
                giving.at(key);
                Harness.expect(Arrays.equals(value(key), row.getBinary(1)), "a wrong row");
            }
            Harness.expectEqual(count, key, "the number of rows");
            Harness.expectEqual(0L, Host.mappedBytes(), "bytes mapped after the last row");
        });
        Host.expectNothingHeld();
        return query.queryExecution().executedPlan();
    }

    private static long charged() {
        return TaskContext.get().taskMemoryManager().getMemoryConsumptionForThisTask();
    }

    private static long chargedToAll() {
        return SparkEnv.get().memoryManager().executionMemoryUsed();
    }

    private static long metric(SparkPlan sort, String name) {
        return sort.longMetric(name).value();
    }

    private static void limited() {
        int count = 90_000;
        SparkPlan sort = check(count, row -> {
            Harness.expect(Host.mappedBytes() <= LIMIT_BYTES && charged() <= LIMIT_BYTES,
                           Host.mappedBytes() + " bytes are mapped and " + charged() + " charged");
            if (row == 30_000)
                Harness.expect(charged() > (long)row * VALUE_BYTES, charged() + " are charged");
        }, row -> {
            for (String dir : row == 0 ? List.of("d0", "d1", "d2") : List.<String>of())
                Harness.expectEqual(1, Host.descriptors(".*/" + dir + "/blockmgr-.*").size(), dir);
        });
        long spilled = metric(sort, "spillSize"), peak = metric(sort, "peakMemory");
        Harness.expect(0 < spilled && spilled < 1.1 * count * VALUE_BYTES, spilled + " spilled");
        Harness.expect(LIMIT_BYTES / 2 < peak && peak <= LIMIT_BYTES, "a peak of " + peak);
        Harness.expect(metric(sort, "sortTime") > 0, "the sort took no time");
    }

    /** Takes all of the task's memory that it can get, until the task ends. Returns how much. */
    private static long takeAll(boolean elsewhere) {
        TaskMemoryManager manager = TaskContext.get().taskMemoryManager();
        MemoryConsumer taker = new MemoryConsumer(manager, manager.getTungstenMemoryMode()) {
            @Override
            public long spill(long size, MemoryConsumer trigger) {
                return 0;
            }
        };
        TaskContext.get().addTaskCompletionListener(
            (TaskCompletionListener)task -> taker.freeMemory(taker.getUsed()));
        // What is free comes first: if a spill throws, Spark loses what that request had got.
        var pools = SparkEnv.get().memoryManager();
        taker.acquireMemory(pools.maxOnHeapStorageMemory() - pools.storageMemoryUsed());
        Runnable take = () -> taker.acquireMemory(1L << 40);
        CompletableFuture.runAsync(take, elsewhere ? job -> new Thread(job).start() : Runnable::run)
            .join();
        return taker.getUsed();
    }

    private static void asked() {
        int count = 25_000;
        for (boolean elsewhere : new boolean[] {false, true}) {
            Hook ask = row -> {
                if (row != (elsewhere ? 500 : count / 10))
                    return;
                Harness.expect(charged() > 0, "the sort holds nothing");
                Harness.expectEqual(takeAll(elsewhere), charged(), "bytes charged to the task");
                Harness.expect(Host.mappedBytes() < UNCHARGED_BYTES,
                               Host.mappedBytes() + " bytes are mapped after the request");
            };
            for (SparkPlan sort : List.of(check(count, ask, NOTHING), check(count, NOTHING, ask)))
                Harness.expect(metric(sort, "spillSize") > 0, "no spill was reported");
        }
    }

    /** Between two looks at its memory, it may add one run. */
    private static void starved() {
        check(50_000, row -> {
            if (row == 0)
                takeAll(false);
            Harness.expect(Host.mappedBytes() <= 2.5 * UNCHARGED_BYTES,
                           Host.mappedBytes() + " bytes are mapped");
        }, NOTHING);
    }

    private static void cramped() {
        SparkEnv.get().conf().set(MEMORY, "1m");
        try {
            long spilled = metric(check(15_000, NOTHING, NOTHING), "spillSize");
            Harness.expect(spilled > 1.5 * 15_000 * VALUE_BYTES, spilled + " bytes spilled");
        } finally {
            SparkEnv.get().conf().remove(MEMORY);
        }
    }

    private static void unread() {
        String sql = "SELECT * FROM (SELECT string(id) k FROM range(0, 2, 1, 1)) "
                     + "JOIN (SELECT string(id) k FROM range(0, 9000, 1, 1)) USING (k)";
        spark.sql(sql).queryExecution().toRdd().toJavaRDD().foreachPartition(rows -> {
            rows.forEachRemaining(row -> SEEN.incrementAndGet());
            Harness.expectEqual(0L, charged(), "bytes charged after the join");
        });
        Harness.expectEqual(2, SEEN.get(), "the number of rows");
        Host.expectNothingHeld();
    }

    private static void killed() throws Exception {
        SparkEnv.get().conf().set(Sorts.FORCE_SPILL, "1000");
        Hook waiting = row -> {
            SEEN.set(row);
            if (row == 2000)
                Harness.await("the kill", TaskContext.get()::isInterrupted);
        };
        for (boolean whileRead : new boolean[] {false, true}) {
            SEEN.set(0);
            var job = sorted(5000, whileRead ? NOTHING : waiting).queryExecution().toRdd()
                .toJavaRDD().foreachPartitionAsync(rows -> {
                    for (int row = 0; rows.hasNext(); rows.next())
                        waiting.at(row++);
                });
            Harness.await("a spill", () -> SEEN.get() == 2000);
            Harness.expect(!Host.descriptors(".*blockmgr-.*").isEmpty(), "nothing has spilled");
            job.cancel(false);
            Harness.await("the task to end", () -> chargedToAll() == 0 && Host.heapBlocks() == 0);
            Harness.expect(SEEN.get() < 2200, "the sort went on to row " + SEEN);
            Host.expectNothingHeld();
        }
        SparkEnv.get().conf().remove(Sorts.FORCE_SPILL);
    }

    private static void noMemory() {
        int failures = 0;
        for (int allowed = 0;; allowed += 1 + allowed, failures++) {
            Host.allowMappings(allowed);
            try {
                check(300, NOTHING, NOTHING);
                break;
            } catch (Exception failure) {
                Harness.expect(failure.toString().contains("memoryOverhead"), failure.toString());
                Host.expectNothingHeld();
            } finally {
                Host.allowMappings(-1);
            }
        }
        Harness.expect(failures > 2, "only " + failures + " refusals were seen");
    }

    /** The session's only local dir holds 2 MiB. Each way to spill fills it. */
    static void fullDisk(SparkSession session) {
        spark = session;
        expectFullDisk(90_000, NOTHING, NOTHING); // at its memory limit
        Hook ask = row -> {
            if (row == 5000)
                takeAll(false);
        };
        expectFullDisk(20_000, ask, NOTHING);
        expectFullDisk(20_000, NOTHING, ask);
        SparkEnv.get().conf().set(Sorts.FORCE_SPILL, "500");
        expectFullDisk(5000, NOTHING, NOTHING);
        Harness.expect(metric(check(1200, NOTHING, NOTHING), "spillSize") > 1_000_000,
                       "too little was spilled to show that the space came back");
    }

    private static void expectFullDisk(int count, Hook reading, Hook giving) {
        Harness.expectFailure("No space left on device; make room in spark.local.dir",
                              () -> check(count, reading, giving));
        Host.expectNothingHeld();
        Harness.expectEqual(List.of(), Host.files(), "files");
    }

    /** Every other one is dropped after its first row. */
    private static void hundredQueries() throws Exception {
        SparkEnv.get().conf().set(Sorts.FORCE_SPILL, "300");
        int descriptors = Host.descriptors().size();
        List<File> files = Host.files();
        for (int i = 0; i < 100; i++) {
            Dataset<Row> query = spark.sql("SELECT string(id) FROM range(0, 999, 1, 1) SORT BY 1");
            JavaRDD<String> keys =
                query.queryExecution().toRdd().toJavaRDD().map(row -> row.getString(0));
            Harness.expectEqual("0", (i % 2 == 0 ? keys.take(1) : keys.collect()).get(0), "a key");
            Harness.expect(metric(query.queryExecution().executedPlan(), "spillSize") > 0,
                           "the query did not spill");
        }
        SparkEnv.get().conf().remove(Sorts.FORCE_SPILL);
        Host.expectNothingHeld();
        Harness.expectEqual(0L, chargedToAll(), "bytes charged");
        Harness.expect(files.containsAll(Host.files()), "new files among " + Host.files());
        Harness.expect(Host.descriptors().size() <= descriptors,
                       "from " + descriptors + " descriptors to " + Host.descriptors());
    }
}
