package org.apache.spark.shuffle.faro;

import java.io.IOException;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.SortExec;
import org.apache.spark.unsafe.Platform;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Either sort, on rows that lie ready in this JVM. Only this package can reach faro's. */
public final class SortAlone {
    private static byte[] bytes = new byte[1 << 20];
    private static int end, fieldCount;

    private SortAlone() {}

    /** Keeps these rows in place of the last. */
    public static void store(Iterator<InternalRow> rows) {
        for (end = 0; rows.hasNext();) {
            UnsafeRow row = (UnsafeRow)rows.next();
            int size = row.getSizeInBytes();
            if (end + 8 + size > bytes.length)
                bytes = Arrays.copyOf(bytes, 2 * bytes.length);
            Platform.putInt(bytes, (long)Platform.BYTE_ARRAY_OFFSET + end, size);
            row.writeToMemory(bytes, (long)Platform.BYTE_ARRAY_OFFSET + end + 8);
            end += 8 + size;
            fieldCount = row.numFields();
        }
    }

    /** Call it in a task. */
    public static Iterator<InternalRow> sort(SortExec plan, boolean withFaro) throws IOException {
        if (!withFaro)
            return plan.createSorter().sort(new Replay<UnsafeRow>());
        SortKeys keys = new SortKeys(Seqs.get(plan, "sortOrder"), Seqs.get(plan, "output"));
        return new SortedRows(plan, keys, fieldCount, new Replay<InternalRow>());
    }

    private static final class Replay<T extends InternalRow> extends AbstractIterator<T> {
        private final UnsafeRow row = new UnsafeRow(fieldCount);
        private int at;

        @Override
        public boolean hasNext() {
            return at < end;
        }

        @Override
        @SuppressWarnings("unchecked")
        public T next() {
            long place = (long)Platform.BYTE_ARRAY_OFFSET + at;
            row.pointTo(bytes, place + 8, Platform.getInt(bytes, place));
            at += 8 + row.getSizeInBytes();
            return (T)row;
        }
    }
}
