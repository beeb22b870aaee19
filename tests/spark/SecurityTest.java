import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import org.apache.spark.network.shuffle.protocol.ExecutorShuffleInfo;
import org.apache.spark.network.shuffle.protocol.MergeStatuses;

/** Spark's own network client against each way to secure `faro serve`, with no cluster. */
public final class SecurityTest {
    private static final String OWNER = "app-1", OTHER = "app-2";
    /** On both sides of the size from which the server stops copying, and of a TLS record's. */
    private static final int[] SIZES = {1, 4096, 16384, 16385, 3_000_001, 77};
    private static final String PUSHED = "shufflePush_0_0_0_1", CHUNK = "shuffleChunk_0_0_1_0";
    /** Executors send these stray braces too. */
    private static final String MANAGER = "sort:{\"mergeDir\":\"merge_manager\"}}}";

    private final Security security;
    private final Service service;
    private final Map<String, ByteBuffer> blocks = new LinkedHashMap<>();
    private final ExecutorShuffleInfo executor;

    public static void main(String[] arguments) {
        Harness.run(() -> {
            for (Security security : Security.values())
                if (security.secret != null && security.isInThisSpark())
                    new SecurityTest(security).run();
        });
    }

    private SecurityTest(Security security) throws Exception {
        this.security = security;
        service = new Service("127.0.0.1:0", security.options(true));
        Path local = Harness.SCRATCH.resolve(security.name());
        Files.createDirectories(local.resolve("merge_manager/00"));
        Files.createDirectories(local.resolve("blockmgr/00"));
        executor = new ExecutorShuffleInfo(new String[] {local + "/blockmgr"}, 1, MANAGER);
        writeMap(local.resolve("blockmgr/00"));
    }

    private void writeMap(Path directory) throws IOException {
        byte[] data = new byte[Arrays.stream(SIZES).sum()];
        new Random(security.ordinal()).nextBytes(data);
        ByteBuffer index = ByteBuffer.allocate(8 * (SIZES.length + 1)).putLong(0);
        for (int reduce = 0, offset = 0; reduce < SIZES.length; offset += SIZES[reduce++]) {
            blocks.put("shuffle_0_0_" + reduce,
                       ByteBuffer.wrap(data, offset, SIZES[reduce]).slice());
            index.putLong(offset + SIZES[reduce]);
        }
        Files.write(directory.resolve("shuffle_0_0_0.data"), data);
        Files.write(directory.resolve("shuffle_0_0_0.index"), index.array());
    }

    private void test(String name, Harness.Body body) {
        Harness.test(security + ": " + name, body);
    }

    private void run() throws Exception {
        try (Client owner = new Client(service, OWNER, security.settings())) {
            test("fetches", () -> {
                owner.register(executor);
                fetches(owner);
            });
            test("pushes", () -> pushes(owner));
            test("no secret", () -> refuses(with("spark.authenticate.secret", null)));
            test("a wrong secret",
                 () -> refuses(with("spark.authenticate.secret", security.secret + "x")));
            test("another application", () -> {
                refuses(new Client(service, OTHER, security.settings()).asking(OWNER));
                try (Client other = new Client(service, OTHER, security.settings())) {
                    expectNoData(other);
                }
            });
            if (security.encrypts()) {
                test(
                    "the right secret in the clear",
                    ()
                        -> refuses(new Client(
                            service, OWNER, Map.of("spark.authenticate.secret", security.secret))));
            }
            if (security == Security.SASL)
                testUnofferedEncryption();
            test("the owner is still served", () -> fetches(owner));
        } finally {
            service.stop();
        }
        Harness.expect(!service.log().contains(security.secret), "the log has the secret");
    }

    private void testUnofferedEncryption() {
        String aes = "spark.network.crypto.enabled";
        test("a client that asks for AES falls back", () -> {
            try (Client client = with(aes, "true")) {
                fetches(client);
            }
        });
        test("one that must not fall back",
             () -> refuses(with(aes, "true", "spark.network.crypto.saslFallback", "false")));
        test("one that asks for SASL's encryption",
             () -> refuses(with("spark.authenticate.enableSaslEncryption", "true")));
    }

    /** Keys and values. A null value removes the setting. */
    private Client with(String... changes) {
        Map<String, String> settings = new HashMap<>(security.settings());
        for (int i = 0; i < changes.length; i += 2)
            settings.put(changes[i], changes[i + 1]);
        settings.values().removeIf(Objects::isNull);
        return new Client(service, OWNER, settings);
    }

    private void fetches(Client client) throws InterruptedException {
        Client.Results results = client.fetch(blocks.keySet().toArray(String[] ::new));
        Harness.expectEqual(Map.of(), results.failures, "failures");
        Harness.expectEqual(blocks, results.blocks, "blocks");
    }

    private void pushes(Client client) throws Exception {
        ByteBuffer block = blocks.get("shuffle_0_0_1");
        Harness.expectEqual(Map.of(), client.push(PUSHED, block).failures, "failures");
        MergeStatuses statuses = client.finish(0);
        Harness.expectEqual("[1] [{0}] [4096]",
                            Arrays.toString(statuses.reduceIds) + " " +
                                Arrays.toString(statuses.bitmaps) + " " +
                                Arrays.toString(statuses.sizes),
                            "partitions, maps and sizes");
        Harness.expectEqual(Map.of(CHUNK, block), client.fetch(CHUNK).blocks, "the chunk");
    }

    private void expectNoData(Client client) throws InterruptedException {
        for (String id : List.of("shuffle_0_0_1", CHUNK))
            Harness.expectEqual(Map.of(), client.fetch(id).blocks, "blocks");
    }

    /** The client names the owner in its requests, and may neither read nor write. */
    private void refuses(Client client) throws Exception {
        try (client) {
            expectNoData(client);
            Harness.expectEqual(
                1, client.push("shufflePush_1_0_0_1", ByteBuffer.allocate(9)).failures.size(),
                "failed pushes");
            Harness.expectFailure("", () -> client.finish(1));
            Harness.expectFailure("", () -> client.register(executor));
        }
        Harness.expectEqual(0, Harness.countFiles("shuffleMerged_" + OWNER + "_1_.*"), "files");
    }
}
