import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.sasl.SecretKeyHolder;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.network.shuffle.BlockPushingListener;
import org.apache.spark.network.shuffle.ExternalBlockStoreClient;
import org.apache.spark.network.shuffle.MergeFinalizerListener;
import org.apache.spark.network.shuffle.protocol.ExecutorShuffleInfo;
import org.apache.spark.network.shuffle.protocol.MergeStatuses;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/** The client that Spark's executors use, with calls that wait and never retry. */
final class Client extends ExternalBlockStoreClient {
    private static final String HOST = "127.0.0.1", EXECUTOR = "1";

    private record Secret(String text) implements SecretKeyHolder {
        @Override
        public String getSaslUser(String application) {
            return "sparkSaslUser";
        }

        @Override
        public String getSecretKey(String application) {
            return text;
        }
    }

    /** Each block ends up in one of the two maps. */
    static final class Results implements BlockFetchingListener {
        final Map<String, ByteBuffer> blocks = new ConcurrentHashMap<>();
        final Map<String, Throwable> failures = new ConcurrentHashMap<>();
        private final CountDownLatch pending;

        private Results(int count) {
            pending = new CountDownLatch(count);
        }

        @Override
        public void onBlockFetchSuccess(String id, ManagedBuffer data) {
            try {
                blocks.put(id,
                           ByteBuffer.allocate((int)data.size()).put(data.nioByteBuffer()).flip());
                pending.countDown();
            } catch (IOException failure) {
                onBlockFetchFailure(id, failure);
            }
        }

        @Override
        public void onBlockFetchFailure(String id, Throwable failure) {
            if (failures.put(id, failure) == null)
                pending.countDown();
        }
    }

    private final int port;

    /** Without a secret among the settings, it does not authenticate. */
    Client(Service service, String application, Map<String, String> settings) {
        super(transport(settings), new Secret(settings.get("spark.authenticate.secret")),
              settings.containsKey("spark.authenticate.secret"), 300_000);
        port = service.port;
        init(application);
    }

    private static TransportConf transport(Map<String, String> settings) {
        Map<String, String> all = new HashMap<>(settings);
        all.put("spark.shuffle.io.maxRetries", "0");
        all.put("spark.shuffle.io.clientThreads", "1");
        return new TransportConf("shuffle", new MapConfigProvider(all));
    }

    /** Its handshake still names the application that it was made for. */
    Client asking(String otherApplication) {
        appId = otherApplication;
        return this;
    }

    void register(ExecutorShuffleInfo executor) throws IOException, InterruptedException {
        registerWithShuffleServer(HOST, port, EXECUTOR, executor);
    }

    Results fetch(String... ids) throws InterruptedException {
        Results results = new Results(ids.length);
        fetchBlocks(HOST, port, EXECUTOR, ids, results, null);
        results.pending.await();
        return results;
    }

    Results push(String id, ByteBuffer block) throws InterruptedException {
        Results results = new Results(1);
        ManagedBuffer[] blocks = {new NioManagedBuffer(block.duplicate())};
        pushBlocks(HOST, port, new String[] {id}, blocks, new BlockPushingListener() {
            @Override
            public void onBlockPushSuccess(String id, ManagedBuffer data) {
                results.pending.countDown();
            }

            @Override
            public void onBlockPushFailure(String id, Throwable failure) {
                results.onBlockFetchFailure(id, failure);
            }
        });
        results.pending.await();
        return results;
    }

    MergeStatuses finish(int shuffle) throws Exception {
        CompletableFuture<MergeStatuses> statuses = new CompletableFuture<>();
        finalizeShuffleMerge(HOST, port, shuffle, 0, new MergeFinalizerListener() {
            @Override
            public void onShuffleMergeSuccess(MergeStatuses result) {
                statuses.complete(result);
            }

            @Override
            public void onShuffleMergeFailure(Throwable failure) {
                statuses.completeExceptionally(failure);
            }
        });
        return statuses.get();
    }
}
