import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/**
 * Spark's own shuffle service, as the benchmark's peer. Its launcher listens on every interface, so
 * this embeds the same handler on loopback. It prints its address, and runs until its input ends.
 */
public final class SparkService {
    private SparkService() {}

    public static void main(String[] arguments) throws IOException {
        // The launcher's only departure from the transport's defaults.
        int threads = Math.min(Runtime.getRuntime().availableProcessors(), 8);
        Map<String, String> settings = Map.of("spark.shuffle.io.serverThreads", "" + threads);
        TransportConf conf = new TransportConf("shuffle", new MapConfigProvider(settings));
        ExternalBlockHandler handler = new ExternalBlockHandler(conf, null);
        try (TransportContext context = new TransportContext(conf, handler, true);
                TransportServer server = context.createServer("127.0.0.1", 0, List.of())) {
            System.out.println("listening on 127.0.0.1:" + server.getPort());
            System.in.transferTo(OutputStream.nullOutputStream());
        }
    }
}
