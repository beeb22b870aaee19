import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A relay between Spark and a Service. It counts what crosses the wire without taking either
 * side's word, and can kill and restart the service in the middle of its replies.
 */
final class Tap {
    private static final int CHUNK_REQUEST = 0, RPC_REQUEST = 3, STREAM_REQUEST = 6;
    private static final int REGISTER_EXECUTOR = 2, REMOVE_BLOCKS = 7, FETCH_SHUFFLE_BLOCKS = 9;
    private static final int TYPE_AT = 8, RPC_ID_AT = 21;

    final AtomicLong registrations = new AtomicLong(), removals = new AtomicLong();
    final AtomicLong plainFetches = new AtomicLong(), batchFetches = new AtomicLong();
    final AtomicLong chunks = new AtomicLong(), streams = new AtomicLong();
    final AtomicLong replyBytes = new AtomicLong(), restarts = new AtomicLong();

    private final InetAddress loopback = InetAddress.getByName("127.0.0.1");
    private final ServerSocket listener = new ServerSocket(0, 0, loopback);
    private Service service = new Service();
    private long bytesUntilKill = Long.MAX_VALUE;

    Tap() throws IOException, InterruptedException {
        spawn(() -> {
            while (true)
                relay(listener.accept());
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    synchronized Service service() {
        return service;
    }

    synchronized void killAfter(long bytes) {
        bytesUntilKill = bytes;
    }

    private static void spawn(Harness.Body body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (Exception ended) {
                System.err.println("tap: " + ended);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    private void relay(Socket client) throws IOException {
        Socket server = new Socket(loopback, service().port);
        client.setTcpNoDelay(true);
        server.setTcpNoDelay(true);
        spawn(() -> {
            try (client; server) {
                passRequests(client, server);
            }
        });
        spawn(() -> {
            try (client; server) {
                passReplies(server, client);
            }
        });
    }

    private void passRequests(Socket client, Socket server) throws IOException {
        DataInputStream in = new DataInputStream(new BufferedInputStream(client.getInputStream()));
        while (true) {
            long length = in.readLong();
            byte[] frame = ByteBuffer.allocate((int) length).putLong(length).array();
            in.readFully(frame, TYPE_AT, frame.length - TYPE_AT);
            count(frame);
            server.getOutputStream().write(frame);
        }
    }

    private void count(byte[] frame) {
        int rpc = frame[TYPE_AT] == RPC_REQUEST ? frame[RPC_ID_AT] : -1;
        if (frame[TYPE_AT] == CHUNK_REQUEST)
            chunks.incrementAndGet();
        else if (frame[TYPE_AT] == STREAM_REQUEST)
            streams.incrementAndGet();
        else if (rpc == FETCH_SHUFFLE_BLOCKS)
            (frame[frame.length - 1] == 0 ? plainFetches : batchFetches).incrementAndGet();
        else if (rpc == REGISTER_EXECUTOR)
            registrations.incrementAndGet();
        else if (rpc == REMOVE_BLOCKS)
            removals.incrementAndGet();
    }

    private void passReplies(Socket server, Socket client) throws Exception {
        InputStream in = server.getInputStream();
        byte[] buffer = new byte[1 << 16];
        for (int size; (size = in.read(buffer)) > 0 && survives(size);) {
            replyBytes.addAndGet(size);
            client.getOutputStream().write(buffer, 0, size);
        }
    }

    /** The bytes that reach the mark are lost with the service. */
    private synchronized boolean survives(int bytes) throws IOException, InterruptedException {
        if ((bytesUntilKill -= bytes) > 0)
            return true;
        bytesUntilKill = Long.MAX_VALUE;
        service.kill();
        service = new Service();
        restarts.incrementAndGet();
        return false;
    }
}
