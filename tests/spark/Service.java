import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;

/** A `faro serve` on loopback, rooted at the scratch directory. All of them share one state. */
final class Service {
    private static final Pattern ADDRESS = Pattern.compile("listening on 127\\.0\\.0\\.1:(\\d+)\\s");
    private static final Path METRICS = Harness.SCRATCH.resolve("serve.prom");

    final int port;
    private final Process process;

    Service() throws IOException, InterruptedException {
        Path log = Files.createTempFile(Harness.SCRATCH, "serve-", ".log");
        Path state = Files.createDirectories(Harness.SCRATCH.resolve("serve-state"));
        process = new ProcessBuilder(Harness.BUILD + "/faro", "serve", "--listen", "127.0.0.1:0",
                                     "--root", Harness.SCRATCH.toString(),
                                     "--state", state.toString(), "--metrics", METRICS.toString())
            .redirectErrorStream(true).redirectOutput(log.toFile()).start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        Harness.await("faro serve", () -> ADDRESS.matcher(text(log)).find() || !process.isAlive());
        Matcher address = ADDRESS.matcher(text(log));
        Harness.expect(address.find(), "faro serve did not start: " + text(log));
        port = Integer.parseInt(address.group(1));
    }

    /** Makes executors fetch from `port`, though the files are on their own host. */
    static SparkConf use(SparkConf conf, int port) {
        return conf.set("spark.shuffle.service.enabled", "true")
            .set("spark.shuffle.service.port", "" + port)
            .set("spark.shuffle.readHostLocalDisk", "false");
    }

    void kill() throws InterruptedException {
        process.destroyForcibly().waitFor();
    }

    /** Ends it with SIGTERM, and returns the bytes that it says it has sent. */
    long stop() throws InterruptedException {
        process.destroy();
        Harness.expectEqual(0, process.waitFor(), "the exit status of faro serve");
        Matcher sent = Pattern.compile("(?m)^faro_sent_bytes_total (\\d+)$").matcher(text(METRICS));
        Harness.expect(sent.find(), "the metrics lack faro_sent_bytes_total");
        return Long.parseLong(sent.group(1));
    }

    private static String text(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
