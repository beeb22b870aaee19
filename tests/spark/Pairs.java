import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/** A shuffle of one map's numbered, random values, with a hook that runs within the map task. */
final class Pairs {
    static final int VALUE_BYTES = 1000;
    /** What tasks were still charged as they ended, just before Spark took it back anyway. */
    static final AtomicLong UNRETURNED_BYTES = new AtomicLong();

    interface Hook extends Serializable {
        void before(int record) throws Exception;
    }

    private Pairs() {}

    private static byte[] value(int key) {
        byte[] value = new byte[VALUE_BYTES];
        new Random(key).nextBytes(value);
        return value;
    }

    /** Listeners run in reverse, so call this before the code under test adds its own. */
    static void auditAtTaskEnd() {
        TaskContext.get().addTaskCompletionListener((TaskCompletionListener)Pairs::audit);
    }

    private static void audit(TaskContext task) {
        UNRETURNED_BYTES.addAndGet(task.taskMemoryManager().getMemoryConsumptionForThisTask());
    }

    private static Tuple2<Integer, byte[]> make(int key, Hook hook) {
        if (key == 0)
            auditAtTaskEnd();
        try {
            hook.before(key);
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
        return new Tuple2<>(key, value(key));
    }

    static JavaPairRDD<Integer, byte[]> map(SparkSession spark, int count, Hook hook) {
        return JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(List.of(0), 1)
            .mapPartitionsToPair(
                none -> IntStream.range(0, count).mapToObj(key -> make(key, hook)).iterator());
    }

    static JavaPairRDD<Integer, byte[]> shuffle(SparkSession spark, int count, int partitions,
                                                Hook hook) {
        return map(spark, count, hook).partitionBy(new HashPartitioner(partitions));
    }

    private static Iterator<Integer> intactKeys(Iterator<Tuple2<Integer, byte[]>> pairs) {
        List<Integer> keys = new ArrayList<>();
        pairs.forEachRemaining(
            pair -> keys.add(Arrays.equals(pair._2(), value(pair._1())) ? pair._1() : -1));
        return keys.iterator();
    }

    /** Runs the shuffle, and expects every value, once and intact. */
    static void check(SparkSession spark, int count, int partitions, Hook hook) {
        List<Integer> keys = shuffle(spark, count, partitions, hook)
                                 .mapPartitions(Pairs::intactKeys).coalesce(1).collect();
        Harness.expect(
            keys.stream().sorted().toList().equals(IntStream.range(0, count).boxed().toList()),
            "values were lost, repeated or changed");
    }
}
