import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.faro.FaroShuffleManager;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.MutablePair;
import scala.Option;
import scala.Product2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Lets Spark's writer and faro's take turns in one warm JVM, and times either alone. */
public final class EitherShuffleManager extends SortShuffleManager {
    /** Null for Spark's writer. */
    static volatile FaroShuffleManager faro;
    /** Whether a map's rows are first collected, so that writing them can be timed. */
    static volatile boolean alone;
    static volatile long wallNanos, cpuNanos, rowBytes, storedBytes, spilledBytes;

    public EitherShuffleManager(SparkConf conf) {
        super(conf);
    }

    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(ShuffleHandle handle, long mapId,
                                                TaskContext context,
                                                ShuffleWriteMetricsReporter metrics) {
        ShuffleWriter<K, V> writer = faro == null ? super.getWriter(handle, mapId, context, metrics)
                                                  : faro.getWriter(handle, mapId, context, metrics);
        return alone ? new Timed<>(writer, context) : writer;
    }

    @Override
    public <K, C> ShuffleReader<K, C> getReader(ShuffleHandle handle, int startMap, int endMap,
                                                int startPartition, int endPartition,
                                                TaskContext context,
                                                ShuffleReadMetricsReporter metrics) {
        return faro == null ? super.getReader(handle, startMap, endMap, startPartition,
                                              endPartition, context, metrics)
                            : faro.getReader(handle, startMap, endMap, startPartition,
                                             endPartition, context, metrics);
    }

    /** Removes the files of every shuffle so far, whichever writer made them. */
    static void removeShuffles() {
        scala.collection.Seq<java.io.File> files =
            SparkEnv.get().blockManager().diskBlockManager().getAllFiles();
        for (Iterator<java.io.File> each = files.iterator(); each.hasNext();) {
            java.io.File file = each.next();
            if (file.getName().startsWith("shuffle_"))
                file.delete();
        }
    }

    private static final class Timed<K, V> extends ShuffleWriter<K, V> {
        private final ShuffleWriter<K, V> writer;
        private final TaskContext context;

        Timed(ShuffleWriter<K, V> writer, TaskContext context) {
            this.writer = writer;
            this.context = context;
        }

        @Override
        public void write(Iterator<Product2<K, V>> records) throws IOException {
            Replay<K, V> replay = new Replay<>(records);
            long wall = System.nanoTime(), cpu = threadCpuNanos();
            writer.write(replay);
            cpuNanos = threadCpuNanos() - cpu;
            wallNanos = System.nanoTime() - wall;
            storedBytes = Arrays.stream(writer.getPartitionLengths()).sum();
            spilledBytes = context.taskMetrics().diskBytesSpilled();
        }

        private static long threadCpuNanos() {
            return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        }

        @Override
        public Option<MapStatus> stop(boolean success) {
            return writer.stop(success);
        }

        @Override
        public long[] getPartitionLengths() {
            return writer.getPartitionLengths();
        }
    }

    /** Hands stored rows over as Spark SQL does, in one pair and one row that are reused. */
    private static final class Replay<K, V> extends AbstractIterator<Product2<K, V>> {
        private static final Integer[] KEYS =
            IntStream.range(0, 1 << 16).boxed().toArray(Integer[] ::new);
        private static byte[] bytes = new byte[1 << 20];

        private final MutablePair<Integer, UnsafeRow> pair = new MutablePair<>();
        private UnsafeRow row;
        private int at, end;

        Replay(Iterator<Product2<K, V>> records) {
            long count = 0;
            for (; records.hasNext(); count++) {
                Product2<K, V> record = records.next();
                UnsafeRow source = (UnsafeRow)record._2();
                int size = source.getSizeInBytes();
                if (row == null)
                    row = new UnsafeRow(source.numFields());
                if (end + 8 + size > bytes.length)
                    bytes = Arrays.copyOf(bytes, 2 * bytes.length);
                long place = (long)Platform.BYTE_ARRAY_OFFSET + end;
                Platform.putInt(bytes, place, (Integer)record._1());
                Platform.putInt(bytes, place + 4, size);
                source.writeToMemory(bytes, place + 8);
                end += 8 + size;
            }
            rowBytes = end / count - 4;
        }

        @Override
        public boolean hasNext() {
            return at < end;
        }

        @Override
        @SuppressWarnings("unchecked")
        public Product2<K, V> next() {
            long place = (long)Platform.BYTE_ARRAY_OFFSET + at;
            int size = Platform.getInt(bytes, place + 4);
            row.pointTo(bytes, place + 8, size);
            at += 8 + size;
            return (Product2<K, V>)pair.update(KEYS[Platform.getInt(bytes, place)], row);
        }
    }
}
