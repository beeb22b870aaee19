package org.apache.spark.shuffle.faro;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteOrder;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.unsafe.Platform;

/**
 * One map's writer in libfaro. Bytes cross to it in batches, laid out as glue.c says. It does not
 * know where records end, so one of any size crosses in pieces.
 */
final class NativeWriter implements AutoCloseable {
    /** Large enough to hide the cost of a call, and small enough to stay in the core's cache. */
    private static final int BATCH_BYTES = 64 << 10;
    private static final int HEADER_BYTES = 8;
    /** Up to here a loop over words beats a call to copy them. */
    private static final int SHORT_ROW_BYTES = 64;
    /** What faro.h asks for zstd above its first level. Spark charges nothing for its own. */
    private static final long HIGH_LEVEL_BYTES = 18 << 20;
    private static final int FARO_E_MEMORY = 4, FARO_E_NO_SPACE = 6;

    static final Charset PATHS = Charset.forName(System.getProperty("sun.jnu.encoding"));

    /** Why the library cannot be used in this JVM, or null. */
    static final String UNAVAILABLE = load();

    private final TaskContext context;
    private final TaskMemory memory;
    private final long handle, begin, end;
    private long at;

    NativeWriter(TaskContext context, Settings settings, List<File> dirs, int partitions)
        throws IOException {
        ByteArrayOutputStream paths = new ByteArrayOutputStream();
        for (File dir : dirs)
            paths.writeBytes((dir.getPath() + '\0').getBytes(PATHS));
        this.context = context;
        memory = new TaskMemory(context.taskMemoryManager());
        if (settings.level > 1)
            memory.raiseOverdraft(HIGH_LEVEL_BYTES);
        handle = open(memory, settings.memoryBytes, paths.toByteArray(), dirs.size(), partitions,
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
        memory.giveBackAll();
    }

    private static String load() {
        try (InputStream packed = NativeWriter.class.getResourceAsStream("libfaro-spark.so")) {
            if (packed == null)
                return "the jar has no native library";
            Path copy = Files.createTempFile("libfaro-spark", ".so");
            try {
                Files.write(copy, packed.readAllBytes());
                System.load(copy.toAbsolutePath().toString());
            } finally {
                Files.delete(copy);
            }
            return null;
        } catch (IOException | UnsatisfiedLinkError failure) {
            return "the native library does not load from java.io.tmpdir: " + failure;
        }
    }

    /** Called by glue.c. The library's own remedy names its options, so ours takes its place. */
    static void fail(int status, byte[] message) throws IOException {
        String text = new String(message, PATHS);
        String remedy = switch (status) {
            case FARO_E_MEMORY -> "check " + Settings.MEMORY + " and spark.executor.memoryOverhead";
            case FARO_E_NO_SPACE -> "make room in spark.local.dir";
            default -> null;
        };
        if (remedy != null)
            text = text.replaceFirst("; [^;]*`[^;]*$", "") + "; " + remedy;
        throw new IOException("faro: " + text);
    }

    private static native long open(TaskMemory memory, long memoryBytes, byte[] paths,
                                    int pathCount, int partitions, int codec, int level,
                                    int batchBytes) throws IOException;
    private static native long batch(long handle);
    private static native void put(long handle, int size) throws IOException;
    private static native void spill(long handle);
    private static native long commit(long handle, FileDescriptor file, int checksum,
                                      long[] lengths, long[] checksums) throws IOException;
    private static native void close(long handle);
}
