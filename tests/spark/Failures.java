import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.TaskCompletionListener;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;

/** A failure ends its task and no more, and leaves no file, descriptor or memory. */
final class Failures {
    private static final int SPILL_RECORDS = 3000;
    private static final CountDownLatch SPILLED = new CountDownLatch(1);
    private static final CountDownLatch ENDED = new CountDownLatch(1);

    private static SparkSession spark;
    private static volatile ShuffleHandle handle;
    private static volatile int lastRecord;

    private Failures() {}

    static void test() throws Exception {
        open(Harness.SCRATCH.resolve("d0"));
        Harness.test("a task that throws", Failures::throwing);
        Harness.test("a task that is killed", Failures::killed);
        Harness.test("a partitioner that is out of range", Failures::outOfRange);
        Harness.test("the system refuses each mapping in turn", Failures::noMemory);
        Harness.test("a repeated attempt", Failures::repeated);
        spark.stop();

        Host.testWithSmallDisk("a full disk", Failures::fullDisk);

        open(Harness.SCRATCH.resolve("d0"));
        if (Host.refuseUring())
            Harness.test("without io_uring", Failures::withoutUring);
        else
            Harness.skip("without io_uring", "this kernel has no seccomp filters");
        spark.stop();
    }

    private static void open(Path dir) {
        spark = Harness.local(
            Pressure.conf().set("spark.local.dir", dir.toString())
                .set("spark.shuffle.spill.numElementsForceSpillThreshold", "" + SPILL_RECORDS));
    }

    private static JavaSparkContext context() {
        return JavaSparkContext.fromSparkContext(spark.sparkContext());
    }

    private static void expectNothingLeft() {
        Host.expectNothingHeld();
        Harness.expectEqual(List.of(), Host.files(), "files");
    }

    private static void throwing() {
        Harness.expectFailure("on purpose", () -> Pairs.check(spark, 5000, 4, record -> {
            if (record == SPILL_RECORDS + 500)
                throw new IllegalStateException("on purpose");
        }));
        expectNothingLeft();
    }

    /** Only the writer looks for the kill: its input is endless, and never does. */
    private static void killed() throws Exception {
        var job = Pairs.shuffle(spark, Integer.MAX_VALUE, 4, record -> {
            if (record == SPILL_RECORDS + 500) {
                TaskContext.get().addTaskCompletionListener(
                    (TaskCompletionListener)task -> ENDED.countDown());
                SPILLED.countDown();
                Harness.await("the kill", TaskContext.get()::isInterrupted);
            }
            Harness.expect(record < 2 * SPILL_RECORDS, "the writer went on");
            lastRecord = record;
        }).countAsync();
        Harness.await("a spill", () -> SPILLED.getCount() == 0);
        job.cancel(false);
        Harness.await("the task to end", () -> ENDED.getCount() == 0);
        Harness.expect(lastRecord < SPILL_RECORDS + 1000, "the writer went on to " + lastRecord);
        expectNothingLeft();
    }

    private static final class OutOfRange extends Partitioner {
        private static final long serialVersionUID = 1;

        @Override
        public int numPartitions() {
            return 2;
        }

        @Override
        public int getPartition(Object key) {
            return (Integer)key;
        }
    }

    private static void outOfRange() {
        for (int key : new int[] {2, -1}) {
            var pairs = context().parallelizePairs(List.of(new Tuple2<>(key, key)), 1);
            Harness.expectFailure("there is no partition",
                                  pairs.partitionBy(new OutOfRange())::count);
        }
        expectNothingLeft();
    }

    private static void noMemory() {
        int allowed = 0;
        for (boolean done = false; !done; allowed++) {
            Host.allowMappings(allowed);
            try {
                Pairs.check(spark, SPILL_RECORDS + 100, 2, record -> {});
                done = true;
            } catch (Exception failure) {
                String text = failure.toString();
                Harness.expect(failure instanceof SparkException &&
                                   text.contains("memoryOverhead") && !text.contains("--memory") &&
                                   !text.contains("`"),
                               text);
                expectNothingLeft();
            } finally {
                Host.allowMappings(-1);
            }
        }
        Harness.expect(allowed > 10, "only " + allowed + " mappings were seen");
    }

    private static long[] attempt(int count, boolean success) throws Exception {
        TaskContext task = TaskContext.get();
        ShuffleWriter<Integer, byte[]> writer = SparkEnv.get().shuffleManager().getWriter(
            handle, 1 << 20, task, task.taskMetrics().shuffleWriteMetrics());
        writer.write(new AbstractIterator<Product2<Integer, byte[]>>() {
            private int key;

            @Override
            public boolean hasNext() {
                return key < count;
            }

            @Override
            public Product2<Integer, byte[]> next() {
                return new Tuple2<>(key++, new byte[10]);
            }
        });
        Harness.expectEqual(success, writer.stop(success).isDefined(), "a status");
        return writer.getPartitionLengths();
    }

    private static void repeated() {
        var pairs = Pairs.shuffle(spark, 0, 4, record -> {});
        handle = ((ShuffleDependency<?, ?, ?>)pairs.rdd().getDependencies().head()).shuffleHandle();
        String ours = "shuffle_" + handle.shuffleId() + "_";
        context().parallelize(List.of(0), 1).foreach(none -> {
            attempt(100, false);
            Harness.expectEqual(0L, countFiles(ours), "files of an attempt that was given up");
            Harness.expect(Arrays.equals(attempt(100, true), attempt(5000, true)),
                           "the first attempt's lengths must stand");
            Harness.expectEqual(3L, countFiles(ours), "files");
        });
        Host.expectNothingHeld();
    }

    private static long countFiles(String prefix) {
        return Host.files().stream().filter(file -> file.getName().startsWith(prefix)).count();
    }

    private static void withoutUring() {
        Pairs.check(spark, 5000, 4, record -> {
            if (record == SPILL_RECORDS + 500)
                Harness.expect(Host.mappedBytes() > 0 && Host.descriptors(Host.RING).isEmpty(),
                               "the plain back end is not in use");
        });
    }

    private static void fullDisk(Path dir) {
        open(dir);
        try {
            // The first fills it with its output, and the second with a spill.
            for (int count : new int[] {SPILL_RECORDS - 1, 2 * SPILL_RECORDS}) {
                Harness.expectFailure("make room in spark.local.dir",
                                      () -> Pairs.check(spark, count, 4, record -> {}));
                expectNothingLeft();
            }
            Pairs.check(spark, 1500, 4, record -> {});
        } finally {
            spark.stop();
        }
    }
}
