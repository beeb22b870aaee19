import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.crypto.AuthServerBootstrap;
import org.apache.spark.network.sasl.SecretKeyHolder;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.server.TransportServerBootstrap;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.shuffle.RemoteBlockPushResolver;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/**
 * Spark's own shuffle service, as the benchmark's peer. Its launcher listens on every interface, so
 * this embeds the same handler on loopback. It prints its address, and runs until its input ends.
 * It takes the options --secret-file, --encrypt and --push of faro serve.
 */
public final class SparkService {
    private SparkService() {}

    private record OneSecret(String secret) implements SecretKeyHolder {
        @Override
        public String getSaslUser(String app) {
            return "sparkSaslUser";
        }

        @Override
        public String getSecretKey(String app) {
            return secret;
        }
    }

    public static void main(String[] arguments) throws IOException {
        List<String> options = List.of(arguments);
        // The launcher's only departure from the transport's defaults.
        int threads = Math.min(Runtime.getRuntime().availableProcessors(), 8);
        Map<String, String> settings =
                Map.of(
                        "spark.shuffle.io.serverThreads", "" + threads,
                        "spark.network.crypto.enabled", "" + options.contains("--encrypt"),
                        "spark.network.crypto.authEngineVersion",
                                options.contains("aes-v2") ? "2" : "1");
        TransportConf conf = new TransportConf("shuffle", new MapConfigProvider(settings));
        ExternalBlockHandler handler =
                options.contains("--push")
                        ? new ExternalBlockHandler(conf, null, new RemoteBlockPushResolver(conf, null))
                        : new ExternalBlockHandler(conf, null);
        List<TransportServerBootstrap> bootstraps = List.of();
        if (options.contains("--secret-file")) {
            Path file = Path.of(options.get(options.indexOf("--secret-file") + 1));
            bootstraps = List.of(new AuthServerBootstrap(conf, new OneSecret(Files.readString(file))));
        }
        try (TransportContext context = new TransportContext(conf, handler, true);
                TransportServer server = context.createServer("127.0.0.1", 0, bootstraps)) {
            System.out.println("listening on 127.0.0.1:" + server.getPort());
            System.in.transferTo(OutputStream.nullOutputStream());
        }
    }
}
