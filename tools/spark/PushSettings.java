package org.apache.spark.shuffle.faro;

import org.apache.spark.SparkConf;
import org.apache.spark.internal.config.package$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.util.Utils;
import org.apache.spark.util.Utils$;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns on Spark's push-based shuffle, in the driver's configuration, which executors copy. */
final class PushSettings {
    static final String PUSH = "spark.shuffle.faro.push";

    private static final Logger LOG = LoggerFactory.getLogger(PushSettings.class);
    private static final package$ SPARK = package$.MODULE$;
    private static final String TESTING = "spark.testing";

    private PushSettings() {}

    /** Returns whether this is a driver whose shuffles are to be pushed. */
    static boolean apply(SparkConf conf) {
        if (!conf.getBoolean(PUSH, false) || !conf.get("spark.executor.id", "").equals("driver"))
            return false;
        if ((Boolean)Seqs.call(Utils$.MODULE$, "isLocalMaster", conf)) {
            LOG.warn("{} has no effect in local mode, which uses no shuffle service", PUSH);
            return false;
        }
        String missing = findMissing(conf);
        if (missing != null)
            throw new IllegalArgumentException(PUSH + " needs " + missing);
        conf.set(SPARK.PUSH_BASED_SHUFFLE_ENABLED().key(), "true");
        if (!isYarn(conf) && !conf.contains(TESTING))
            allowOutsideYarn(conf);
        return true;
    }

    static boolean isYarn(SparkConf conf) {
        return conf.get("spark.master", "").equals("yarn");
    }

    private static String findMissing(SparkConf conf) {
        String enabled = SPARK.PUSH_BASED_SHUFFLE_ENABLED().key();
        if (!conf.getBoolean(enabled, true))
            return enabled + " to be true or unset";
        if (!isYarn(conf) && !conf.getBoolean(TESTING, true))
            return TESTING + " to be unset";
        if (!(Boolean)conf.get(SPARK.SHUFFLE_SERVICE_ENABLED()))
            return "spark.shuffle.service.enabled=true, and `faro serve --push` on each host";
        if ((Boolean)conf.get(SPARK.IO_ENCRYPTION_ENABLED()))
            return "spark.io.encryption.enabled=false, since Spark cannot merge encrypted blocks";
        Serializer serializer = Utils.instantiateSerializerFromConf(SPARK.SERIALIZER(), conf, true);
        if (!serializer.supportsRelocationOfSerializedObjects())
            return "spark.serializer=org.apache.spark.serializer.KryoSerializer, with auto-reset "
                + "on; Spark asks that even for SQL";
        return null;
    }

    /**
     * Spark pushes only under YARN or its testing flag. Nearly all of that flag's effects depend on
     * the system property, which spark-submit would set and this does not. In the configuration it
     * only changes two defaults, which are put back here.
     */
    private static void allowOutsideYarn(SparkConf conf) {
        conf.setIfMissing("spark.port.maxRetries",
                          Seqs.call(Utils$.MODULE$, "portMaxRetries", conf).toString());
        conf.setIfMissing("spark.testing.reservedMemory", Long.toString(300L << 20));
        conf.set(TESTING, "true");
    }
}
