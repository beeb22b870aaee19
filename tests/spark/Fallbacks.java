import com.esotericsoftware.kryo.Kryo;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.serializer.KryoRegistrator;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** Each shuffle that faro cannot take goes to Spark's writer with one line, or fails if strict. */
public final class Fallbacks {
    private static final String KRYO = "org.apache.spark.serializer.KryoSerializer";

    public static final class NoAutoReset implements KryoRegistrator {
        @Override
        public void registerClasses(Kryo kryo) {
            kryo.setAutoReset(false);
        }
    }

    public static final class OtherStorage extends LocalDiskShuffleDataIO {
        public OtherStorage(SparkConf conf) {
            super(conf);
        }
    }

    private Fallbacks() {}

    static void test() {
        check("serializer is org.apache.spark.serializer.JavaSerializer", "spark.serializer",
              "org.apache.spark.serializer.JavaSerializer");
        check("auto-reset is off", "spark.kryo.registrator", NoAutoReset.class.getName());
        check("encryption.enabled is true", "spark.io.encryption.enabled", "true");
        check("codec is lzf", "spark.io.compression.codec", "lzf");
        check("plugin.class is", "spark.shuffle.sort.io.plugin.class",
              OtherStorage.class.getName());
        withoutLibrary();
        Harness.test("too little memory is refused at the start", () -> {
            SparkConf conf = Harness.faroConf().set("spark.shuffle.faro.memory", "64");
            Harness.expectFailure("must be 1m or more", () -> Harness.local(conf).stop());
        });
    }

    private static void check(String reason, String... settings) {
        Harness.test("falls back: " + reason, () -> {
            for (boolean strict : new boolean[] {false, true}) {
                SparkConf conf = Harness.faroConf().set("spark.serializer", KRYO)
                                     .set("spark.shuffle.faro.strict", "" + strict);
                for (int i = 0; i < settings.length; i += 2)
                    conf.set(settings[i], settings[i + 1]);
                SparkSession spark = Harness.local(conf);
                try {
                    Harness.Body job = () -> shuffle(spark);
                    if (strict)
                        Harness.expectFailure(reason, job);
                    else
                        job.run();
                } finally {
                    spark.stop();
                }
            }
            Harness.expectEqual(1L, linesAbout(reason), "log lines");
        });
    }

    private static long linesAbout(String reason) throws IOException {
        return Files.readAllLines(Harness.SCRATCH.resolve("driver.log")).stream()
            .filter(line -> line.contains("goes to Spark's writer") && line.contains(reason))
            .count();
    }

    private static void shuffle(SparkSession spark) {
        JavaPairRDD<Integer, Integer> pairs =
            JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(List.of(1, 2, 3, 4), 4)
                .mapToPair(n -> new Tuple2<>(n, n * n))
                .partitionBy(new HashPartitioner(2));
        Harness.expectEqual(Map.of(1, 1, 2, 4, 3, 9, 4, 16), pairs.collectAsMap(), "the answer");
    }

    /** Loads the plugin's classes afresh, with a library that is no library. */
    private static final class BrokenJar extends URLClassLoader {
        BrokenJar() throws IOException {
            super(new URL[] {Harness.BUILD.resolve("faro-spark.jar").toUri().toURL()});
        }

        @Override
        protected synchronized Class<?> loadClass(String name, boolean resolve)
            throws ClassNotFoundException {
            if (!name.startsWith("org.apache.spark.shuffle.faro."))
                return super.loadClass(name, resolve);
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : findClass(name);
        }

        @Override
        public URL getResource(String name) {
            return super.getResource(name.endsWith(".so") ? "log4j2.properties" : name);
        }
    }

    private static void withoutLibrary() {
        ClassLoader usual = Thread.currentThread().getContextClassLoader();
        try (BrokenJar broken = new BrokenJar()) {
            Thread.currentThread().setContextClassLoader(broken);
            check("native library does not load");
        } catch (IOException failure) {
            throw new AssertionError(failure);
        } finally {
            Thread.currentThread().setContextClassLoader(usual);
        }
    }
}
