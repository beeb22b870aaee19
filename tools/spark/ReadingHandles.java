package org.apache.spark.shuffle.faro;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.unsafe.Platform;
import org.objenesis.ObjenesisStd;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes Spark's own reader cut SQL rows with a RowCutter. The reader takes its serializer from the
 * shuffle's dependency, so it is given a copy with another serializer. The copy is made field by
 * field, because the constructor would register a new shuffle.
 */
final class ReadingHandles {
    private static final Logger LOG = LoggerFactory.getLogger(ReadingHandles.class);
    private static final AtomicBoolean WARNED = new AtomicBoolean();
    private static final ObjenesisStd BLANKS = new ObjenesisStd();
    private static final List<Field> FIELDS =
        Stream.of(ShuffleDependency.class.getDeclaredFields())
            .filter(field -> !Modifier.isStatic(field.getModifiers()) && field.trySetAccessible())
            .toList();

    private ReadingHandles() {
    }

    /** Any other kind of shuffle keeps its handle. */
    static ShuffleHandle of(ShuffleHandle handle) {
        ShuffleDependency<?, ?, ?> dependency = ((BaseShuffleHandle<?, ?, ?>)handle).dependency();
        Serializer rows = dependency.serializer();
        if (rows.getClass() != UnsafeRowSerializer.class || !Platform.unaligned() ||
            dependency.getClass() != ShuffleDependency.class)
            return handle;
        try {
            Field fieldCount = UnsafeRowSerializer.class.getDeclaredField("numFields");
            fieldCount.setAccessible(true);
            Serializer cutting = new Cutting(fieldCount.getInt(rows));
            ShuffleDependency<?, ?, ?> copy = BLANKS.newInstance(ShuffleDependency.class);
            for (Field field : FIELDS)
                field.set(copy, field.get(dependency) == rows ? cutting : field.get(dependency));
            return new BaseShuffleHandle<>(handle.shuffleId(), copy);
        } catch (ReflectiveOperationException failure) {
            if (!WARNED.getAndSet(true))
                LOG.warn("Spark reads its own rows, as faro does not know this release", failure);
            return handle;
        }
    }

    private static final class Cutting extends Serializer {
        private final int fieldCount;

        Cutting(int fieldCount) {
            this.fieldCount = fieldCount;
        }

        @Override
        public SerializerInstance newInstance() {
            return new RowCutter(fieldCount);
        }

        /** Spark fetches neighbouring blocks as one only if this holds. */
        @Override
        public boolean supportsRelocationOfSerializedObjects() {
            return true;
        }
    }
}
