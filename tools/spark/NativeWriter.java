package org.apache.spark.shuffle.faro;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteOrder;
import org.apache.spark.TaskContext;
import org.apache.spark.unsafe.Platform;

/**
 * One map's writer in libfaro. Bytes cross to it in batches, laid out as writer_glue.c says. It
 * does not know where records end, so one of any size crosses in pieces.
 */
final class NativeWriter implements AutoCloseable {
    /** Large enough to hide the cost of a call, and small enough to stay in the core's cache. */
    private static final int BATCH_BYTES = 64 << 10;
    private static final int HEADER_BYTES = 8;
    /** Up to this size, copying a word at a time is faster than copyMemory(). */
    private static final int SHORT_ROW_BYTES = 64;
    /** What zstd needs above level 1, by faro.h. Spark does not account for its own codec. */
    private static final long HIGH_LEVEL_BYTES = 18 << 20;

    private final TaskContext context;
    private final TaskMemory memory;
    private final long handle, begin, end;
    private long at;

    NativeWriter(TaskContext context, Settings settings, int partitions) throws IOException {
        this.context = context;
        memory = new TaskMemory(context.taskMemoryManager());
        if (settings.level > 1)
            memory.allowUncharged(HIGH_LEVEL_BYTES);
        handle = open(memory, settings.memoryBytes, NativeLibrary.localDirs(context), partitions,
                      settings.codec, settings.level, BATCH_BYTES);
        at = begin = batch(handle);
        end = begin + BATCH_BYTES;
        memory.attach(() -> spill(handle));
    }

    /** Adds a SQL row as Spark stores it: its size, big-endian, then its bytes. */
    void addRow(int partition, Object base, long offset, int size) throws IOException {
        long entry = at, row = entry + HEADER_BYTES + Integer.BYTES;
        if (size > end - row) {
            addRowInPieces(partition, base, offset, size);
            return;
        }
        Platform.putInt(null, entry, partition);
        Platform.putInt(null, entry + Integer.BYTES, Integer.BYTES + size);
        Platform.putInt(null, entry + HEADER_BYTES, bigEndian(size));
        if (size <= SHORT_ROW_BYTES && size % Long.BYTES == 0) {
            for (int i = 0; i < size; i += Long.BYTES)
                Platform.putLong(null, row + i, Platform.getLong(base, offset + i));
        } else {
            Platform.copyMemory(base, offset, null, row, size);
        }
        at = row + size;
    }

    private void addRowInPieces(int partition, Object base, long offset, int size)
        throws IOException {
        add(partition, new int[] {bigEndian(size)}, Platform.INT_ARRAY_OFFSET, Integer.BYTES);
        add(partition, base, offset, size);
    }

    private static int bigEndian(int number) {
        return ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN ? number
                                                               : Integer.reverseBytes(number);
    }

    /** Adds bytes to a partition's segment. */
    void add(int partition, Object base, long offset, int size) throws IOException {
        for (int done = 0, piece; done < size; done += piece) {
            if (end - at <= HEADER_BYTES)
                flush();
            piece = (int)Math.min(size - done, end - at - HEADER_BYTES);
            Platform.putInt(null, at, partition);
            Platform.putInt(null, at + Integer.BYTES, piece);
            Platform.copyMemory(base, offset + done, null, at + HEADER_BYTES, piece);
            at += HEADER_BYTES + piece;
        }
    }

    private void flush() throws IOException {
        context.killTaskIfInterrupted();
        put(handle, (int)(at - begin));
        at = begin;
        memory.trim();
    }

    /** Moves all that was added to the local dirs. */
    void spill() throws IOException {
        flush();
        memory.spill(Long.MAX_VALUE, null);
    }

    /** Writes the data file and fills both arrays. Returns the bytes that were spilled. */
    long commit(File data, int checksum, long[] lengths, long[] checksums) throws IOException {
        flush();
        try (FileOutputStream file = new FileOutputStream(data)) {
            return commit(handle, file.getFD(), checksum, lengths, checksums);
        }
    }

    long peakMemoryBytes() {
        return memory.peakBytes();
    }

    @Override
    public void close() {
        memory.detach();
        close(handle);
        memory.releaseAll();
    }

    private static native long open(TaskMemory memory, long memoryBytes, byte[] paths,
                                    int partitions, int codec, int level, int batchBytes)
        throws IOException;
    private static native long batch(long handle);
    private static native void put(long handle, int size) throws IOException;
    private static native void spill(long handle);
    private static native long commit(long handle, FileDescriptor file, int checksum,
                                      long[] lengths, long[] checksums) throws IOException;
    private static native void close(long handle);
}
