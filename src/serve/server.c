#include "serve/server.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "serve/push/merger.h"
#include "serve/session/event_loop.h"
#include "serve/transport/listener.h"

#define DEFAULT_CONNECTIONS 16384
#define DEFAULT_REGISTRATIONS 65536
/* Above the 120 s after which Spark's clients give up on a silent connection. */
#define DEFAULT_IDLE_SECONDS 300
/* Spark's clients retry for 15 s, and the next server must be up by then. */
#define DEFAULT_DRAIN_SECONDS 10

#define FILES_MAX 65536
#define TICK_MS 1000
#define PRUNED_PER_TICK 1024
#define PAUSE_MS 20

struct server {
    struct server_options options;
    struct service service;
    struct listener listener;
    struct periodic_task pruning, reporting;
    bool report_failed;
    size_t files_max;
    unsigned loop_count, next_loop;
    struct event_loop loops[];
};

/* Each connection may hold a socket and a file, and each loop the files of one batch. */
static faro_status divide_descriptors(struct server *server)
{
    struct server_options *options = &server->options;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t reserved = 32 + 4 * options->root_count + server->loop_count * (3 + POLLER_BATCH);
    if (options->push)
        reserved += MERGER_DESCRIPTORS + options->root_count * MERGED_WRITER_DESCRIPTORS;
    if (limit.rlim_cur < reserved + 16)
        return fail(FARO_E_LIMIT,
                    "%" PRIu64 " descriptors are too few; raise 'ulimit -n' to %" PRIu64,
                    (uint64_t)limit.rlim_cur, reserved + 16);
    uint64_t spare = limit.rlim_cur - reserved, memory_bytes = server->service.budget->limit_bytes;
    uint64_t possible =
        MIN(spare / 3, memory_bytes / 2 / connection_memory_bytes(&server->service));
    if (options->connections_max > possible)
        return fail(FARO_E_LIMIT,
                    "{max-connections}: there is room for %" PRIu64
                    "; raise 'ulimit -n' or {memory}",
                    possible);
    options->connections_max = options->connections_max ?: MIN(possible, DEFAULT_CONNECTIONS);
    server->service.policy.handshakes_max = (options->connections_max + 1) / 2;
    server->files_max = MIN(spare - 2 * options->connections_max,
                            MIN(FILES_MAX, memory_bytes / 16 / sizeof(struct open_file)));
    return FARO_OK;
}

static faro_status write_metrics(struct server *server)
{
    struct service *service = &server->service;
    service->log.metrics[METRIC_MEMORY_BYTES] = service->budget->used_bytes;
    const char *path = server->options.metrics_path;
    return path ? log_write_metrics(&service->log, path) : FARO_OK;
}

static void run_metrics_task(struct blocking_task *task, struct server_thread *thread)
{
    (void)thread;
    struct server *server = CONTAINER_OF(task, struct server, reporting.task);
    bool failed = write_metrics(server) != FARO_OK;
    if (failed && !server->report_failed)
        log_event(&server->service.log, "%s", message_get());
    server->report_failed = failed;
    server->reporting.pending = false;
}

static void run_pruning(struct blocking_task *task, struct server_thread *thread)
{
    (void)thread;
    struct server *server = CONTAINER_OF(task, struct server, pruning.task);
    registry_prune(&server->service.registry, PRUNED_PER_TICK);
    server->pruning.pending = false;
}

static faro_status open_service(struct server *server)
{
    const struct server_options *options = &server->options;
    struct service *service = &server->service;
    struct budget *budget = service->budget;
    service->log.write = options->log;
    service->log.context = options->log_context;
    service->datasets =
        (struct dataset_cache){&service->roots, budget, .mutex = PTHREAD_MUTEX_INITIALIZER};
    file_cache_open(&service->files, budget, &service->log, server->files_max);
    TRY(roots_open(&service->roots, options->roots, options->root_count, budget));
    service->registry =
        (struct registry){&service->roots, budget, &service->log, options->registrations_max,
                          .state_path = options->state_path};
    TRY(registry_open(&service->registry));
    TRY(blocking_pool_open(&service->registry_pool, budget, 1));
    return blocking_pool_open(&service->maintenance_pool, budget, BLOCKING_THREADS_MAX);
}

static faro_status start(struct server *server, const struct io_backend *backend)
{
    struct server_options *options = &server->options;
    struct log *log = &server->service.log;
    options->registrations_max = options->registrations_max ?: DEFAULT_REGISTRATIONS;
    options->idle_seconds = options->idle_seconds ?: DEFAULT_IDLE_SECONDS;
    options->drain_seconds = options->drain_seconds ?: DEFAULT_DRAIN_SECONDS;
    server->reporting.task.run = run_metrics_task;
    server->pruning.task.run = run_pruning;
    TRY(security_open_server(&server->service.policy.security, &options->security));
    TRY(divide_descriptors(server));
    TRY(open_service(server));
    if (options->push)
        TRY(merger_open(&server->service.registry, &server->service.maintenance_pool, backend,
                        &server->service.merger));
    bool uring = backend == &io_uring_backend;
    for (unsigned i = 0; i < server->loop_count; i++)
        TRY(event_loop_open(&server->loops[i], &server->service, uring, options->connections_max,
                            options->idle_seconds * SECOND_NS));
    TRY(listener_open(&server->listener, options->listen ?: "127.0.0.1:" WIRE_DEFAULT_PORT));
    TRY(write_metrics(server));

    log_event(log, "%u loops on %s, for up to %" PRIu64 " connections and %zu cached files",
              server->loop_count, uring ? "io_uring" : "epoll", options->connections_max,
              server->files_max);
    if (!server->listener.loopback && !options->security.secret_path)
        log_event(log,
                  "warning: there is no authentication: whoever can reach %s can read and delete "
                  "the shuffle files beneath the roots, and read the datasets; use {secret-file}",
                  server->listener.address.text);
    log_event(log, "listening on %s", server->listener.address.text);
    return FARO_OK;
}

faro_status server_open(struct faro_engine *engine, const struct server_options *options,
                        struct server **opened)
{
    if (!options->root_count)
        return fail(FARO_E_ARGUMENT, "name the directories to serve with {root}");
    struct server *server = calloc(1, sizeof *server + engine->workers * sizeof(struct event_loop));
    if (!server)
        return fail_memory();
    server->options = *options;
    server->service.budget = &engine->budget;
    server->listener.fd = -1;
    server->loop_count = engine->workers;
    faro_status status = start(server, engine->backend);
    if (status == FARO_OK)
        *opened = server;
    else
        server_close(server);
    return status;
}

static void stop_threads(struct server *server)
{
    listener_close(&server->listener);
    for (; server->loop_count; server->loop_count--)
        event_loop_close(&server->loops[server->loop_count - 1]);
    blocking_pool_close(&server->service.registry_pool);
    merger_stop(server->service.merger);
    blocking_pool_close(&server->service.maintenance_pool);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    struct service *service = &server->service;
    stop_threads(server);
    merger_close(service->merger);
    file_cache_close(&service->files);
    dataset_cache_close(&service->datasets);
    registry_close(&service->registry);
    roots_close(&service->roots);
    security_close(&service->policy.security);
    free(server);
}

struct service *server_service(struct server *server)
{
    return &server->service;
}

static faro_status admit(struct server *server, int fd, const char *peer)
{
    struct service *service = &server->service;
    struct connection *connection;
    if (service->log.metrics[METRIC_CONNECTIONS] >= server->options.connections_max)
        return fail(FARO_E_LIMIT, "%" PRIu64 " connections are open; raise {max-connections}",
                    server->options.connections_max);
    TRY(connection_open(service, fd, peer, &connection));
    service->log.metrics[METRIC_ACCEPTED]++;
    event_loop_add(&server->loops[server->next_loop++ % server->loop_count], connection);
    return FARO_OK;
}

static void accept_some(struct server *server)
{
    struct log *log = &server->service.log;
    for (int i = 0; i < POLLER_BATCH; i++) {
        struct short_text peer;
        int fd = listener_accept(&server->listener, &peer);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)) {
            log_limited(log, "cannot accept a connection: %m");
            poll(NULL, 0, PAUSE_MS);
        }
        if (fd < 0)
            return;
        if (admit(server, fd, peer.text) != FARO_OK) {
            log->metrics[METRIC_REFUSED]++;
            log_limited(log, "%s: closing: %s", peer.text, message_get());
            close(fd);
        }
    }
}

static void close_connections(struct server *server, enum close_scope which)
{
    for (unsigned i = 0; i < server->loop_count; i++)
        event_loop_close_connections(&server->loops[i], which);
}

static void tick(struct server *server)
{
    struct service *service = &server->service;
    close_connections(server, CLOSE_TIMED_OUT);
    log_tick(&service->log);
    file_cache_sweep(&service->files);
    dataset_cache_tick(&service->datasets);
    periodic_task_schedule(&server->pruning, &service->registry_pool);
    if (service->merger)
        merger_tick(service->merger);
    periodic_task_schedule(&server->reporting, &service->maintenance_pool);
}

static void drain(struct server *server, int stop_fd)
{
    struct log *log = &server->service.log;
    _Atomic uint64_t *connections = &log->metrics[METRIC_CONNECTIONS];
    uint64_t deadline_ns = machine_now_ns() + server->options.drain_seconds * SECOND_NS;
    listener_close(&server->listener);
    log_event(log, "draining; connections open: %" PRIu64, atomic_load(connections));
    while (*connections && machine_now_ns() < deadline_ns) {
        close_connections(server, CLOSE_QUIET);
        if (poll(&(struct pollfd){stop_fd, POLLIN, 0}, 1, PAUSE_MS) > 0)
            break;
    }
    log_tick(log);
    log_event(log, "stopping; connections cut short: %" PRIu64, atomic_load(connections));
}

faro_status server_run(struct server *server, int stop_fd)
{
    struct pollfd watched[] = {{stop_fd, POLLIN, 0}, {server->listener.fd, POLLIN, 0}};
    for (uint64_t ticked_ms = machine_now_ns() / 1000000; !watched[0].revents;) {
        uint64_t now_ms = machine_now_ns() / 1000000;
        if (now_ms - ticked_ms >= TICK_MS) {
            tick(server);
            ticked_ms = now_ms;
        }
        if (poll(watched, COUNT_OF(watched), ticked_ms + TICK_MS - now_ms) > 0 &&
            watched[1].revents)
            accept_some(server);
    }
    char notice[128]; /* the size of a struct signalfd_siginfo */
    if (read(stop_fd, notice, sizeof notice) > 0)
        drain(server, stop_fd);
    stop_threads(server);
    return write_metrics(server);
}
