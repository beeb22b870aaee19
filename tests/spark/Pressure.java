import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.TaskCompletionListener;

/** The writer's memory: its limit, its account with Spark, and its return. */
final class Pressure {
    private static final int LIMIT_BYTES = 64 << 20;

    /** Takes all of its task's memory that it can get, until the task ends. */
    private static final class Hog extends MemoryConsumer {
        private final boolean broken;

        Hog(TaskMemoryManager manager, boolean broken) {
            super(manager, manager.getTungstenMemoryMode());
            this.broken = broken;
        }

        static Hog ofThisTask(boolean broken) {
            Hog hog = new Hog(TaskContext.get().taskMemoryManager(), broken);
            TaskContext.get().addTaskCompletionListener(
                (TaskCompletionListener)task -> hog.freeMemory(hog.getUsed()));
            return hog;
        }

        void feed() {
            acquireMemory(1L << 40);
        }

        @Override
        public long spill(long size, MemoryConsumer trigger) throws IOException {
            if (broken && trigger != this)
                throw new IOException("the hog cannot spill");
            return 0;
        }
    }

    private static SparkSession spark;

    private Pressure() {}

    static SparkConf conf() {
        return Harness.faroConf()
            .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .set("spark.unsafe.exceptionOnMemoryLeak", "true");
    }

    static void test() {
        spark = Harness.local(conf());
        Harness.test("memory is charged and limited; spills use every dir", Pressure::limited);
        Harness.test("spills when Spark asks", () -> asked(false));
        Harness.test("spills when Spark asks from another thread", () -> asked(true));
        Harness.test("goes on when Spark grants nothing", Pressure::starved);
        Harness.test("Spark's exception passes through the library", Pressure::brokenNeighbour);
        spark.stop();

        spark = Harness.local(conf()
                                  .set("spark.io.compression.codec", "zstd")
                                  .set("spark.io.compression.zstd.level", "22"));
        Harness.test("zstd's highest level needs no grant", () -> {
            Pairs.check(spark, 300, 2, record -> {
                if (record == 0)
                    Hog.ofThisTask(false).feed();
            });
            Host.expectNothingHeld();
        });
        spark.stop();

        spark = Harness.local(conf()
                                  .set("spark.shuffle.spill.numElementsForceSpillThreshold", "300")
                                  .set("spark.memory.offHeap.enabled", "true")
                                  .set("spark.memory.offHeap.size", "200m")
                                  .set("spark.sql.shuffle.partitions", "2"));
        Harness.test("100 queries leave nothing", Pressure::hundredQueries);
        spark.stop();
    }

    private static void limited() throws Exception {
        int count = 90_000;
        Tally tally = Tally.of(spark, () -> Pairs.check(spark, count, 100, record -> {
            long charged = TaskContext.get().taskMemoryManager().getMemoryConsumptionForThisTask();
            Harness.expect(Host.mappedBytes() <= charged && charged <= LIMIT_BYTES,
                           Host.mappedBytes() + " bytes are mapped and " + charged + " charged");
            if (record != count - 1)
                return;
            Harness.expect(Host.mappedBytes() > 0 && Host.heapBlocks() > 0, "nothing is counted");
            for (String dir : List.of("d0", "d1", "d2"))
                Harness.expectEqual(1, Host.descriptors(".*/" + dir + "/blockmgr-.*").size(), dir);
        }));
        long bytes = (long)count * Pairs.VALUE_BYTES;
        for (long spilled : List.of(tally.diskSpilled, tally.memorySpilled))
            Harness.expect(bytes < spilled && spilled < bytes * 1.1, spilled + " bytes spilled");
        Harness.expect(tally.peakMemory <= LIMIT_BYTES, "a peak of " + tally.peakMemory);
        Host.expectNothingHeld();
    }

    private static void asked(boolean elsewhere) throws Exception {
        Tally tally = Tally.of(spark, () -> Pairs.check(spark, 4000, 10, record -> {
            if (record != 3000)
                return;
            Hog hog = Hog.ofThisTask(false);
            Harness.expect(Host.mappedBytes() > 0, "the writer holds nothing");
            if (elsewhere)
                CompletableFuture.runAsync(hog::feed, job -> new Thread(job).start()).join();
            else
                hog.feed();
            Harness.expectEqual(0L, Host.mappedBytes(), "bytes mapped after the request");
        }));
        Harness.expect(tally.diskSpilled > 0, "no spill was reported");
        Host.expectNothingHeld();
    }

    private static void starved() {
        for (int partitions : new int[] {10, 2000}) {
            Pairs.check(spark, 25_000, partitions, record -> {
                if (record == 0)
                    Hog.ofThisTask(false).feed();
                Harness.expect(Host.mappedBytes() <= 16 << 20, Host.mappedBytes() + " are mapped");
            });
        }
        Host.expectNothingHeld();
    }

    private static void brokenNeighbour() {
        Harness.expectFailure("the hog cannot spill", () -> Pairs.check(spark, 9000, 10, record -> {
            if (record == 1000)
                Hog.ofThisTask(true).feed();
        }));
        Host.expectNothingHeld();
    }

    private static void query() {
        String sql = "SELECT /*+ REPARTITION(2, id) */ id FROM range(0, 1000, 1, 2)";
        Harness.expectEqual(1000, Harness.answer(spark, sql).size(), "the number of rows");
    }

    /** Spark removes a shuffle once nothing refers to it. */
    private static void awaitNoFiles() throws InterruptedException {
        Harness.await("the shuffles' files to go", () -> {
            System.gc();
            return Host.files().isEmpty();
        });
    }

    private static void hundredQueries() throws Exception {
        query();
        awaitNoFiles();
        int descriptors = Host.descriptors().size();
        Tally tally = Tally.of(spark, () -> {
            for (int i = 0; i < 100; i++)
                query();
        });
        Harness.expect(tally.maps >= 200 && tally.diskSpilled > 0, "the queries did not spill");
        awaitNoFiles();
        Host.expectNothingHeld();
        Harness.expect(Host.descriptors().size() <= descriptors,
                       "from " + descriptors + " descriptors to " + Host.descriptors());
    }
}
