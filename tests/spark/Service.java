import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;

/** A `faro serve` on loopback, rooted at the scratch directory. */
final class Service {
    private static final Pattern ADDRESS = Pattern.compile("listening on [\\d.]+:(\\d+)\\s");

    final int port;
    private final Process process;
    private final Path log, metrics;

    /** All of these share one state. */
    Service() throws IOException, InterruptedException {
        this(Files.createDirectories(Harness.SCRATCH.resolve("serve-state")), "127.0.0.1:0",
             List.of());
    }

    /** With a state of its own. */
    Service(String address, List<String> options) throws IOException, InterruptedException {
        this(Files.createTempDirectory(Harness.SCRATCH, "serve-state-"), address, options);
    }

    private Service(Path state, String address, List<String> options)
        throws IOException, InterruptedException {
        log = Files.createTempFile(Harness.SCRATCH, "serve-", ".log");
        metrics = Path.of(state + ".prom");
        ProcessBuilder faro = new ProcessBuilder(Harness.BUILD + "/faro", "serve", "--listen",
                                                 address, "--root", Harness.SCRATCH + "",
                                                 "--state", state + "", "--metrics", metrics + "");
        faro.command().addAll(options);
        process = faro.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        Harness.await("faro serve", () -> ADDRESS.matcher(log()).find() || !process.isAlive());
        Matcher listening = ADDRESS.matcher(log());
        Harness.expect(listening.find(), "faro serve did not start: " + log());
        port = Integer.parseInt(listening.group(1));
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
        return metric("faro_sent_bytes_total");
    }

    /** Exact only once it has stopped. */
    long metric(String name) {
        Matcher line = Pattern.compile("(?m)^" + name + " (\\d+)$").matcher(text(metrics));
        Harness.expect(line.find(), "the metrics lack " + name);
        return Long.parseLong(line.group(1));
    }

    String log() {
        return text(log);
    }

    private static String text(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
