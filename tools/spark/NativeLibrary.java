package org.apache.spark.shuffle.faro;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;

/** Loads libfaro from the jar, and has what the writer and the sorter share. See glue.c. */
final class NativeLibrary {
    /** Why the library cannot be used in this JVM, or null. */
    static final String UNAVAILABLE = load();

    private static final Charset PATHS = Charset.forName(System.getProperty("sun.jnu.encoding"));
    private static final int FARO_E_MEMORY = 4, FARO_E_NO_SPACE = 6;

    private NativeLibrary() {}

    /**
     * Spark's local dirs, each followed by a NUL. Tasks begin at different ones, so that small
     * spills are spread over the disks too.
     */
    static byte[] localDirs(TaskContext context) {
        File[] dirs = SparkEnv.get().blockManager().diskBlockManager().localDirs();
        ByteArrayOutputStream paths = new ByteArrayOutputStream();
        for (int i = 0; i < dirs.length; i++) {
            File dir = dirs[(int)((context.taskAttemptId() + i) % dirs.length)];
            paths.writeBytes((dir.getPath() + '\0').getBytes(PATHS));
        }
        return paths.toByteArray();
    }

    private static String load() {
        try (InputStream packed = NativeLibrary.class.getResourceAsStream("libfaro-spark.so")) {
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

    /** Called by glue.c. Replaces advice about the library's options with Spark's settings. */
    private static void fail(int status, byte[] message) throws IOException {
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
}
