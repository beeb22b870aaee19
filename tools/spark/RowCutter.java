package org.apache.spark.shuffle.faro;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.NoSuchElementException;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/**
 * Cuts one task's shuffle blocks into SQL rows, each stored as its size, big-endian, and its bytes.
 * Spark takes five locks and makes a copy for each row; these rows stay where they were read.
 *
 * <p>As with Spark's, a row lasts until the next is taken, so hasNext() leaves the buffer alone.
 * The streams are those of Spark's fetcher, which turns damage into a fetch failure.
 */
final class RowCutter extends SerializerInstance {
    /** Two of lz4's blocks. */
    private static final int BUFFER_BYTES = 64 << 10;
    private static final int LARGEST_ROW_BYTES = Integer.MAX_VALUE - 15;

    private final UnsafeRow row;
    private final Tuple2<Object, Object> pair;
    private byte[] buffer = {};

    RowCutter(int fieldCount) {
        row = new UnsafeRow(fieldCount);
        pair = new Tuple2<>(0, row);
    }

    private final class Rows extends AbstractIterator<Tuple2<Object, Object>> {
        private static final int ENDED = -1;

        private final InputStream in;
        private int at, end;
        private int size; // of the next row

        Rows(InputStream in) throws IOException {
            this.in = in;
            byte[] first = in.readNBytes(Integer.BYTES);
            readSize(first, 0, first.length);
        }

        @Override
        public boolean hasNext() {
            return size != ENDED;
        }

        @Override
        public Tuple2<Object, Object> next() {
            if (size == ENDED)
                throw new NoSuchElementException();
            try {
                if (end - at < size + Integer.BYTES)
                    fill();
                row.pointTo(buffer, (long)Platform.BYTE_ARRAY_OFFSET + at, size);
                at += size;
                readSize(buffer, at, end);
                at += Integer.BYTES;
            } catch (IOException failure) {
                Platform.throwException(failure);
            }
            return pair;
        }

        /** Reads on until the buffer has the next row and the size after it, if there is one. */
        private void fill() throws IOException {
            int wanted = size + Integer.BYTES;
            byte[] target =
                wanted <= buffer.length ? buffer : new byte[Math.max(wanted, BUFFER_BYTES)];
            System.arraycopy(buffer, at, target, 0, end - at);
            buffer = target;
            end -= at;
            at = 0;
            for (int count = 0; end < wanted && count >= 0; end += Math.max(count, 0))
                count = in.read(buffer, end, buffer.length - end);
            if (end < size)
                throw new EOFException("a shuffle block ends within a row");
        }

        private void readSize(byte[] bytes, int from, int to) throws IOException {
            if (from == to) {
                size = ENDED;
                in.close();
                return;
            }
            if (to - from < Integer.BYTES)
                throw new EOFException("a shuffle block ends within a row's size");
            size = bytes[from] << 24 | (bytes[from + 1] & 0xff) << 16 |
                   (bytes[from + 2] & 0xff) << 8 | bytes[from + 3] & 0xff;
            if (size < 0 || size > LARGEST_ROW_BYTES)
                throw new IOException("a shuffle block has a row of " + size + " bytes");
        }
    }

    /** Spark's reader calls only this, and then only asKeyValueIterator(). */
    @Override
    public DeserializationStream deserializeStream(InputStream in) {
        return new DeserializationStream() {
            @Override
            public Iterator<Tuple2<Object, Object>> asKeyValueIterator() {
                try {
                    return new Rows(in);
                } catch (IOException failure) {
                    Platform.throwException(failure);
                    return null;
                }
            }

            @Override
            public <T> T readObject(ClassTag<T> type) {
                throw new UnsupportedOperationException();
            }

            @Override
            public void close() {
                try {
                    in.close();
                } catch (IOException failure) {
                    Platform.throwException(failure);
                }
            }
        };
    }

    @Override
    public SerializationStream serializeStream(OutputStream out) {
        throw new UnsupportedOperationException();
    }

    @Override
    public <T> ByteBuffer serialize(T value, ClassTag<T> type) {
        throw new UnsupportedOperationException();
    }

    @Override
    public <T> T deserialize(ByteBuffer bytes, ClassTag<T> type) {
        throw new UnsupportedOperationException();
    }

    @Override
    public <T> T deserialize(ByteBuffer bytes, ClassLoader loader, ClassTag<T> type) {
        throw new UnsupportedOperationException();
    }
}
