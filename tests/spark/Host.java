import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkEnv;

/** What this JVM holds of the machine, and ways to be refused more. See preload/host.c. */
final class Host {
    static final String RING = "anon_inode:.io_uring.";

    static {
        System.load(Harness.BUILD + "/spark/libhost.so");
    }

    interface DiskTest {
        void run(Path dir) throws Exception;
    }

    private Host() {}

    /** Starts the counts below. False if the plugin has yet to load its library. */
    static native boolean watch();
    static native long mappedBytes();
    static native long heapBlocks();
    /** The plugin's mappings fail after that many more, or never for -1. */
    static native void allowMappings(int count);
    /** For good, as a container's filter does. False if the kernel has no such filters. */
    static native boolean refuseUring();

    /** What each descriptor is open on. */
    static List<String> descriptors() {
        List<String> targets = new ArrayList<>();
        for (File link : new File("/proc/self/fd").listFiles()) {
            try {
                targets.add(Files.readSymbolicLink(link.toPath()).toString());
            } catch (IOException closedSince) {
                continue;
            }
        }
        return targets;
    }

    static List<String> descriptors(String pattern) {
        return descriptors().stream().filter(target -> target.matches(pattern)).toList();
    }

    /** The files in the local dirs of the session that is open. */
    static List<File> files() {
        List<File> found = new ArrayList<>();
        for (File dir : SparkEnv.get().blockManager().diskBlockManager().localDirs())
            for (File part : dir.listFiles())
                found.addAll(part.isDirectory() ? List.of(part.listFiles()) : List.of(part));
        return found;
    }

    /** Runs a test with a directory that is a file system of 2 MiB, which only this JVM sees. */
    static void testWithSmallDisk(String name, DiskTest test) {
        if (System.getenv("FARO_PRIVATE_MOUNTS") == null) {
            Harness.skip(name, "this host has no private mount namespaces");
            return;
        }
        Harness.test(name, () -> {
            Path dir = Files.createTempDirectory(Harness.SCRATCH, "small");
            var mount = new ProcessBuilder("mount", "-ttmpfs", "-osize=2m", "tmpfs", "" + dir);
            Harness.expectEqual(0, mount.inheritIO().start().waitFor(), "the status of mount");
            test.run(dir);
        });
    }

    static void expectNothingHeld() {
        Harness.expectEqual(0L, mappedBytes(), "mapped bytes");
        Harness.expectEqual(0L, heapBlocks(), "heap blocks");
        Harness.expectEqual(List.of(), descriptors(".*blockmgr-.*|" + RING), "descriptors");
        Harness.expectEqual(0L, Pairs.UNRETURNED_BYTES.getAndSet(0), "execution memory");
    }
}
