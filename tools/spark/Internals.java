package org.apache.spark.shuffle.faro;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.storage.BlockManagerId;

/** The parts of Spark that are private, or that differ between its releases. */
final class Internals {
    private static final Field DATA_SIZE;
    private static final Method NEW_STATUS;
    /** Null before Spark 4.1, which brought row checksums. */
    private static final Method CHECKSUMS, UPDATE, AGGREGATE;

    static {
        try {
            DATA_SIZE = UnsafeRowSerializer.class.getDeclaredField("dataSize");
            DATA_SIZE.setAccessible(true);
            CHECKSUMS = find(ShuffleDependency.class, "rowBasedChecksums");
            Class<?> array = CHECKSUMS == null ? null : CHECKSUMS.getReturnType();
            UPDATE = array == null ? null : find(array.componentType(), "update");
            AGGREGATE =
                array == null ? null : find(array.componentType(), "getAggregatedChecksumValue");
            NEW_STATUS = find(MapStatus$.class, "apply");
        } catch (NoSuchFieldException missing) {
            throw new IllegalStateException("faro does not know this release of Spark", missing);
        }
    }

    private Internals() {}

    private static Method find(Class<?> owner, String name) {
        for (Method method : owner.getMethods())
            if (method.getName().equals(name))
                return method;
        return null;
    }

    private static Object call(Method method, Object target, Object... arguments) {
        try {
            return method.invoke(target, arguments);
        } catch (IllegalAccessException | InvocationTargetException failure) {
            throw new IllegalStateException("cannot call " + method, failure);
        }
    }

    /** Sets a private field of the target's own class, even a final one. */
    static void setField(Object target, String name, Object value) {
        try {
            Field field = target.getClass().getDeclaredField(name);
            field.setAccessible(true);
            field.set(target, value);
        } catch (NoSuchFieldException | IllegalAccessException failure) {
            throw new IllegalStateException("faro does not know this release of Spark", failure);
        }
    }

    /** Does what the serializer would have. Adaptive planning picks its joins by this figure. */
    static void addDataSize(Serializer rows, long bytes) {
        try {
            if (DATA_SIZE.get(rows) instanceof SQLMetric metric)
                metric.add(bytes);
        } catch (IllegalAccessException failure) {
            throw new IllegalStateException("cannot read " + DATA_SIZE, failure);
        }
    }

    /** One for each partition, or none if they are off. */
    static Object[] rowChecksums(ShuffleDependency<?, ?, ?> dependency) {
        return CHECKSUMS == null ? new Object[0] : (Object[])call(CHECKSUMS, dependency);
    }

    static void updateRowChecksum(Object checksum, Object key, Object value) {
        call(UPDATE, checksum, key, value);
    }

    static MapStatus status(BlockManagerId server, long[] lengths, long mapId,
                            Object[] rowChecksums) {
        if (CHECKSUMS == null)
            return (MapStatus)call(NEW_STATUS, MapStatus$.MODULE$, server, lengths, mapId);
        Object checksum = call(AGGREGATE, null, (Object)rowChecksums);
        return (MapStatus)call(NEW_STATUS, MapStatus$.MODULE$, server, lengths, mapId, checksum);
    }
}
