package org.apache.spark.shuffle.faro;

import java.io.IOException;
import java.util.NoSuchElementException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.sql.execution.UnsafeExternalRowSorter;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.TaskCompletionListener;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/**
 * One partition's rows in order. The sort runs when the first is asked for.
 *
 * <p>Rows cross to the library and back in an array on the heap, so none ever points into memory
 * that has been freed. As with Spark's sorter, a row lasts until the next call of next().
 *
 * <p>At a row that faro cannot take, Spark's sorter gets the rows so far, in order, and then the
 * rest. Ties then keep their order as far as Spark's sorter keeps it.
 */
final class SortedRows extends AbstractIterator<InternalRow> {
    private static final Logger LOG = LoggerFactory.getLogger(FaroSort.class);
    /** Large enough to hide the cost of a call, and small enough to stay in the core's cache. */
    private static final int BATCH_BYTES = 64 << 10;
    /** The library accepts records of twice this size, whatever its memory limit. */
    private static final int LARGEST_ENTRY_BYTES = 4 << 20;
    private static final int HEADER_BYTES = 8;
    private static final long BEGIN = Platform.BYTE_ARRAY_OFFSET;

    private final TaskContext context = TaskContext.get();
    private final Sorters held;
    private final SortKeys keys;
    private final UnsafeRow row;

    private Iterator<InternalRow> input; // null once it has been read
    private NativeSorter sorter;
    private byte[] batch;
    private long at = BEGIN, end = BEGIN, count;

    private Iterator<InternalRow> sparkRows;

    SortedRows(SortExec plan, SortKeys keys, int fieldCount, Iterator<InternalRow> input) {
        held = new Sorters(plan);
        this.keys = keys;
        this.input = input;
        row = new UnsafeRow(fieldCount);
    }

    @Override
    public boolean hasNext() {
        if (held.closed.get())
            return false;
        if (input != null)
            sort();
        return sparkRows != null ? sparkRows.hasNext() : count > 0;
    }

    @Override
    public InternalRow next() {
        if (!hasNext())
            throw new NoSuchElementException();
        if (sparkRows != null)
            return sparkRows.next();
        takeRow();
        if (count == 0)
            close();
        return row;
    }

    private void sort() {
        Iterator<InternalRow> rows = input;
        input = null;
        try {
            if (!rows.hasNext())
                return;
            if (NativeLibrary.UNAVAILABLE != null)
                handOver((UnsafeRow)rows.next(), rows, NativeLibrary.UNAVAILABLE);
            else
                putAll(rows);
        } catch (IOException failure) {
            Platform.throwException(failure);
        }
    }

    private void putAll(Iterator<InternalRow> rows) throws IOException {
        Settings settings = new Settings(SparkEnv.get().conf());
        UnsafeProjection projection = keys.newProjection();
        batch = new byte[BATCH_BYTES];
        sorter = held.faro = new NativeSorter(context, settings.memoryBytes);
        if (held.closed.get())
            sorter.close(); // the task ended meanwhile, on another thread
        for (int unspilled = 0; rows.hasNext(); unspilled++) {
            if (unspilled == settings.spillRecords) {
                flush();
                sorter.spillNow();
                unspilled = 0;
            }
            UnsafeRow next = (UnsafeRow)rows.next();
            String obstacle = put(next, projection);
            if (obstacle != null) {
                handOver(next, rows, obstacle);
                return;
            }
        }
        finish();
    }

    /** Returns why the row cannot be taken, or null. */
    private String put(UnsafeRow next, UnsafeProjection projection) throws IOException {
        UnsafeRow key = next;
        if (projection != null) {
            try {
                key = projection.apply(next);
            } catch (Exception failure) {
                // Spark computes later keys only for ties, so it may never meet this one.
                return "a key failed with " + failure.getClass().getName();
            }
        }
        int size = next.getSizeInBytes();
        long mostBytes = keys.mostBytes(key) + HEADER_BYTES + size;
        if (mostBytes > BEGIN + batch.length - at) {
            if (mostBytes > LARGEST_ENTRY_BYTES)
                return "a row and its keys need more than " + (LARGEST_ENTRY_BYTES >> 20) + " MiB";
            flush();
            if (mostBytes > batch.length)
                batch = new byte[2 * Integer.highestOneBit((int)mostBytes - 1)];
        }
        long keyAt = at + HEADER_BYTES + size, keyEnd = keys.encode(key, batch, keyAt);
        Platform.putInt(batch, at, size);
        Platform.putInt(batch, at + Integer.BYTES, (int)(keyEnd - keyAt));
        next.writeToMemory(batch, at + HEADER_BYTES);
        at = keyEnd;
        count++;
        return null;
    }

    private void flush() throws IOException {
        sorter.put(batch, (int)(at - BEGIN));
        at = BEGIN;
    }

    private void finish() throws IOException {
        flush();
        sorter.finish();
    }

    private void takeRow() {
        if (at == end) {
            try {
                end = BEGIN + sorter.take(batch);
            } catch (IOException failure) {
                Platform.throwException(failure);
            }
            at = BEGIN;
            if (at == end)
                throw new IllegalStateException("faro's sorter ended " + count + " rows early");
        }
        int size = Platform.getInt(batch, at);
        row.pointTo(batch, at + HEADER_BYTES, size);
        at += HEADER_BYTES + size;
        count--;
    }

    private void handOver(UnsafeRow next, Iterator<InternalRow> rest, String why)
        throws IOException {
        LOG.warn("A partition goes to Spark's sort: {}", why);
        UnsafeRow first = next.copy();
        TaskMetrics task = context.taskMetrics();
        UnsafeExternalRowSorter sparkSorter = held.spark = held.plan.createSorter();
        long spilledBefore = task.memoryBytesSpilled();
        if (sorter != null) {
            for (finish(); count > 0; sparkSorter.insertRow(row))
                takeRow();
            sorter.close();
        }
        sparkSorter.insertRow(first);
        while (rest.hasNext())
            sparkSorter.insertRow((UnsafeRow)rest.next());
        sparkRows = sparkSorter.sort();
        held.report(sparkSorter.getSortTimeNanos(), sparkSorter.getPeakMemoryUsage(),
                    task.memoryBytesSpilled() - spilledBefore);
    }

    /** Drops the rows that are left. May come from any thread, and more than once. */
    void close() {
        held.close();
    }

    /** Freed when the task ends. A class of its own, so that the listener retains no batch. */
    private static final class Sorters {
        final TaskMetrics task = TaskContext.get().taskMetrics();
        final AtomicBoolean closed = new AtomicBoolean();
        final SortExec plan;
        volatile NativeSorter faro;
        volatile UnsafeExternalRowSorter spark;

        Sorters(SortExec plan) {
            this.plan = plan;
            TaskContext.get().addTaskCompletionListener((TaskCompletionListener)ended -> close());
        }

        void report(long nanos, long peakBytes, long spilledBytes) {
            plan.longMetric("sortTime").add(nanos / 1_000_000);
            plan.longMetric("peakMemory").add(peakBytes);
            plan.longMetric("spillSize").add(spilledBytes);
            task.incPeakExecutionMemory(peakBytes);
        }

        void close() {
            if (closed.getAndSet(true))
                return;
            if (spark != null)
                spark.cleanupResources();
            if (faro == null)
                return;
            faro.close();
            report(faro.nanos(), faro.peakBytes(), faro.spilledBytes());
            task.incMemoryBytesSpilled(faro.spilledBytes());
            task.incDiskBytesSpilled(faro.spilledBytes());
        }
    }
}
