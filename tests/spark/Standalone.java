import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongPredicate;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.master.Master;
import org.apache.spark.deploy.worker.Worker;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.sql.SparkSession;
import scala.Option;

/**
 * A standalone cluster of two hosts, each a loopback address with a worker and a `faro serve`.
 * local-cluster has one host, so there every merged block would be read from the disk.
 */
final class Standalone implements AutoCloseable {
    private static final List<String> HOSTS = List.of("127.0.0.1", "127.0.0.2");
    private static final int WORKER_MEGABYTES = 4096;

    private final Security security;
    private final List<Service> services = new ArrayList<>();
    /** The workers, then the master. */
    private final List<RpcEnv> daemons = new ArrayList<>();
    private final String master;
    private SparkSession spark;

    Standalone(Security security, boolean push) throws Exception {
        this.security = security;
        // Spark has one port for all hosts' services, so the system picks it for the first.
        for (String host : HOSTS)
            services.add(new Service(host + ":" + (services.isEmpty() ? 0 : services.get(0).port),
                                     security.options(push)));
        daemons.add(Master.startRpcEnvAndEndpoint(HOSTS.get(0), 0, 0, daemonConf())._1());
        master = daemons.get(0).address().toSparkURL();
    }

    private SparkConf secure(SparkConf conf) {
        security.settings().forEach(conf::set);
        return conf;
    }

    private SparkConf daemonConf() {
        return secure(Harness.conf()).set("spark.master.rest.enabled", "false");
    }

    /** An application with an executor on each host. */
    SparkSession start(SparkConf conf) throws Exception {
        startWorkers();
        Harness.awaitExecutors(connect(conf));
        return spark;
    }

    SparkSession connect(SparkConf conf) {
        spark = Harness.connect(Service.use(secure(conf), services.get(0).port), master);
        return spark;
    }

    void startWorkers() throws Exception {
        for (String host : HOSTS) {
            String logs =
                Files
                    .createTempDirectory(Files.createDirectories(Harness.SCRATCH.resolve("work")),
                                         host + "-")
                    .toString();
            daemons.add(0, Worker.startRpcEnvAndEndpoint(
                               host, 0, 0, 1, WORKER_MEGABYTES, new String[] {master}, logs,
                               Option.apply(daemons.size()), daemonConf(), Option.empty()));
        }
    }

    /** Ends everything, since only then are the services' metrics exact. */
    void expectOfEachService(String metric, LongPredicate holds) {
        close();
        for (Service service : services)
            Harness.expect(holds.test(service.metric(metric)),
                           metric + " " + service.metric(metric));
    }

    @Override
    public void close() {
        if (spark != null)
            spark.stop();
        for (RpcEnv daemon : daemons) {
            daemon.shutdown();
            daemon.awaitTermination();
        }
        try {
            for (Service service : services)
                service.stop();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }
}
