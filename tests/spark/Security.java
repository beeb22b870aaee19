import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The ways to secure `faro serve`: its options, and the settings of Spark's that go with them. */
enum Security {
    NONE(null, 0),
    SASL("a short secret", 0),
    /** Spark breaks the Base64 of a secret of over 57 bytes into lines. This one makes three. */
    SASL_LONG_SECRET("0123456789abcdef".repeat(8), 0),
    AES_V1("the first engine's secret", 1),
    AES_V2("the second engine's secret", 2),
    TLS("a secret within TLS", 0);

    private static final Path KEY_STORE = Harness.SCRATCH.resolve("tls.p12");
    private static final Path CERTIFICATE = Harness.SCRATCH.resolve("tls-cert.pem");
    private static final Path KEY = Harness.SCRATCH.resolve("tls-key.pem");
    private static final String PASSWORD = "for-tests", ALIAS = "faro";

    final String secret;
    private final int aesVersion;

    Security(String secret, int aesVersion) {
        this.secret = secret;
        this.aesVersion = aesVersion;
    }

    boolean encrypts() {
        return aesVersion > 0 || this == TLS;
    }

    /** Reports a skip if it is not. */
    boolean isInThisSpark() {
        if (this != TLS || !org.apache.spark.package$.MODULE$.SPARK_VERSION().startsWith("3."))
            return true;
        Harness.skip(name(), "Spark 3.5 has no TLS for shuffles");
        return false;
    }

    List<String> options(boolean push) throws Exception {
        List<String> options = new ArrayList<>(push ? List.of("--push") : List.of());
        if (secret != null) {
            Path file = Files.createTempFile(Harness.SCRATCH, "secret-", "");
            options.addAll(List.of("--secret-file", Files.writeString(file, secret + "\n") + ""));
        }
        if (aesVersion > 0)
            options.addAll(List.of("--encrypt", "aes-v" + aesVersion));
        if (this == TLS) {
            makeKey();
            options.addAll(List.of("--tls-cert", CERTIFICATE + "", "--tls-key", KEY + ""));
        }
        return options;
    }

    /** For use after `options`, which makes the files that they name. */
    Map<String, String> settings() {
        Map<String, String> settings = new HashMap<>();
        if (secret != null) {
            settings.put("spark.authenticate", "true");
            settings.put("spark.authenticate.secret", secret);
        }
        if (aesVersion > 0) {
            settings.put("spark.network.crypto.enabled", "true");
            settings.put("spark.network.crypto.authEngineVersion", "" + aesVersion);
            settings.put("spark.network.crypto.saslFallback", "false");
        }
        if (this == TLS) {
            settings.put("spark.ssl.rpc.enabled", "true");
            for (String store : List.of("spark.ssl.rpc.keyStore", "spark.ssl.rpc.trustStore")) {
                settings.put(store, KEY_STORE.toString());
                settings.put(store + "Password", PASSWORD);
            }
        }
        return settings;
    }

    /** One self-signed key, in a store for Spark and as PEM for faro. */
    private static void makeKey()
        throws IOException, InterruptedException, GeneralSecurityException {
        if (Files.exists(KEY))
            return;
        Process keytool =
            new ProcessBuilder(System.getProperty("java.home") + "/bin/keytool",
                               "-J-XX:TieredStopAtLevel=1", "-genkeypair", "-keyalg", "EC",
                               "-alias", ALIAS, "-dname", "CN=faro", "-keystore",
                               KEY_STORE.toString(), "-storepass", PASSWORD)
                .inheritIO()
                .start();
        Harness.expectEqual(0, keytool.waitFor(), "the status of keytool");
        KeyStore store = KeyStore.getInstance(KEY_STORE.toFile(), PASSWORD.toCharArray());
        writePem(CERTIFICATE, "CERTIFICATE", store.getCertificate(ALIAS).getEncoded());
        writePem(KEY, "PRIVATE KEY", store.getKey(ALIAS, PASSWORD.toCharArray()).getEncoded());
    }

    private static void writePem(Path file, String kind, byte[] bytes) throws IOException {
        String lines = Base64.getMimeEncoder(64, new byte[] {'\n'}).encodeToString(bytes);
        Files.writeString(file,
                          "-----BEGIN %s-----\n%s\n-----END %1$s-----\n".formatted(kind, lines));
    }
}
