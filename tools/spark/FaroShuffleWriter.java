package org.apache.spark.shuffle.faro;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.Objects;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.unsafe.Platform;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** Writes one map's files. write() frees all native resources, even when it fails. */
final class FaroShuffleWriter<K, V> extends ShuffleWriter<K, V> {
    private static final ClassTag<Object> ANY = ClassTag$.MODULE$.Object();

    private final Settings settings;
    private final IndexShuffleBlockResolver resolver;
    private final ShuffleDependency<?, ?, ?> dependency;
    private final long mapId;
    private final TaskContext context;
    private final ShuffleWriteMetricsReporter metrics;
    private final BlockManager blocks = SparkEnv.get().blockManager();
    private final Partitioner partitioner;
    private final Object[] rowChecksums;
    private final long[] lengths;

    private long recordCount, serializedBytes;
    private int unspilledCount;
    private MapStatus status;

    FaroShuffleWriter(Settings settings, IndexShuffleBlockResolver resolver,
                      ShuffleDependency<?, ?, ?> dependency, long mapId, TaskContext context,
                      ShuffleWriteMetricsReporter metrics) {
        this.settings = settings;
        this.resolver = resolver;
        this.dependency = dependency;
        this.mapId = mapId;
        this.context = context;
        this.metrics = metrics;
        partitioner = dependency.partitioner();
        rowChecksums = Internals.rowChecksums(dependency);
        lengths = new long[partitioner.numPartitions()];
    }

    @Override
    public void write(Iterator<Product2<K, V>> records) throws IOException {
        if (!records.hasNext())
            resolver.writeMetadataFileAndCommit(dependency.shuffleId(), mapId, lengths, new long[0],
                                                null);
        else if (dependency.mapSideCombine())
            combineAndWriteFiles(records);
        else
            writeFiles(records);
        status = Internals.status(blocks.shuffleServerId(), lengths, mapId, rowChecksums);
    }

    private void combineAndWriteFiles(Iterator<Product2<K, V>> records) throws IOException {
        try (Combiner<K, V> combiner = new Combiner<>(dependency, context)) {
            writeFiles(combiner.combine(records));
        }
    }

    private void writeFiles(Iterator<Product2<K, V>> records) throws IOException {
        File data = resolver.createTempFile(resolver.getDataFile(dependency.shuffleId(), mapId));
        try (NativeWriter out = new NativeWriter(context, settings, lengths.length)) {
            if (dependency.serializer() instanceof UnsafeRowSerializer)
                addRows(records, out);
            else
                addObjects(records, out);
            commit(out, data);
        } finally {
            Files.deleteIfExists(data.toPath());
        }
    }

    private void addRows(Iterator<Product2<K, V>> records, NativeWriter out) throws IOException {
        long rowBytes = 0;
        do {
            Product2<K, V> record = records.next();
            UnsafeRow row = (UnsafeRow)record._2();
            out.addRow(admit(record, out), row.getBaseObject(), row.getBaseOffset(),
                       row.getSizeInBytes());
            rowBytes += row.getSizeInBytes();
        } while (records.hasNext());
        Internals.addDataSize(dependency.serializer(), rowBytes);
        serializedBytes = rowBytes + recordCount * Integer.BYTES;
    }

    private void addObjects(Iterator<Product2<K, V>> records, NativeWriter out) throws IOException {
        Segments segments = new Segments(out);
        // Closing only returns Kryo to its pool; after a failure it would write once more.
        SerializationStream stream =
            dependency.serializer().newInstance().serializeStream(segments);
        do {
            Product2<K, V> record = records.next();
            segments.partition = admit(record, out);
            stream.writeKey(record._1(), ANY).writeValue(record._2(), ANY).flush();
        } while (records.hasNext());
        stream.close();
    }

    /** Counts a record that is about to be added, and returns its partition. */
    private int admit(Product2<K, V> record, NativeWriter out) throws IOException {
        int partition = partitioner.getPartition(record._1());
        if (rowChecksums.length > 0)
            Internals.updateRowChecksum(rowChecksums[partition], record._1(), record._2());
        if (unspilledCount++ == settings.spillRecords) {
            out.spill();
            unspilledCount = 1;
        }
        recordCount++;
        return partition;
    }

    private void commit(NativeWriter out, File data) throws IOException {
        long began = System.nanoTime();
        long[] checksums = new long[settings.checksum == 0 ? 0 : lengths.length];
        long spilledBytes = out.commit(data, settings.checksum, lengths, checksums);
        long writtenBytes = data.length();
        context.killTaskIfInterrupted();
        // If another attempt came first, this replaces the lengths with that one's.
        resolver.writeMetadataFileAndCommit(dependency.shuffleId(), mapId, lengths, checksums,
                                            data);

        metrics.incRecordsWritten(recordCount);
        metrics.incBytesWritten(writtenBytes);
        metrics.incWriteTime(System.nanoTime() - began);
        TaskMetrics task = context.taskMetrics();
        task.incPeakExecutionMemory(out.peakMemoryBytes());
        task.incDiskBytesSpilled(spilledBytes);
        // A writer that spills at all ends by spilling the rest.
        task.incMemoryBytesSpilled(spilledBytes == 0 ? 0 : serializedBytes);
    }

    @Override
    public Option<MapStatus> stop(boolean success) {
        if (success)
            return Option.apply(Objects.requireNonNull(status, "the map has not been written"));
        // Under the old fetch protocol attempts share their files, which may be in use.
        if (!settings.attemptsShareFiles)
            resolver.removeDataByMap(dependency.shuffleId(), mapId);
        return Option.empty();
    }

    @Override
    public long[] getPartitionLengths() {
        return lengths;
    }

    /** Passes a serializer's output to the current record's partition. */
    private final class Segments extends OutputStream {
        private final NativeWriter out;
        private int partition;

        Segments(NativeWriter out) {
            this.out = out;
        }

        @Override
        public void write(int octet) throws IOException {
            write(new byte[] {(byte)octet}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int size) throws IOException {
            Objects.checkFromIndexSize(offset, size, bytes.length);
            out.add(partition, bytes, (long)Platform.BYTE_ARRAY_OFFSET + offset, size);
            serializedBytes += size;
        }
    }
}
