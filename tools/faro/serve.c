/* faro serve: the segment server, until a signal drains it. */
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "command.h"
#include "progress.h"
#include "serve/server.h"

#define YEAR_SECONDS (365 * 24 * 3600)

struct serve_settings {
    struct text_list roots;
    struct server_options server;
};

#define AT(field) offsetof(struct serve_settings, field)

static const struct option_spec options[] = {
    {"root", 0, "DIR", "serve what is beneath DIR; repeat it for each disk", option_texts,
     AT(roots)},
    {"listen", 0, "HOST:PORT", "where to listen; port 0 picks one (default: 127.0.0.1:7337)",
     option_sole_text, AT(server.listen)},
    {"state", 0, "DIR", "keep registrations in DIR, so that they survive a restart",
     option_sole_text, AT(server.state_path)},
    {"secret-file", 0, "FILE", "serve only clients that know the secret in FILE", option_sole_text,
     AT(server.security.secret_path)},
    {"encrypt", 0, "aes-v1|aes-v2",
     "encrypt every connection with this version of Spark's AES engine", option_sole_text,
     AT(server.security.encrypt)},
    {"tls-cert", 0, "FILE", "use TLS, with the PEM certificate chain in FILE", option_sole_text,
     AT(server.security.certificates_path)},
    {"tls-key", 0, "FILE", "the PEM private key for --tls-cert", option_sole_text,
     AT(server.security.key_path)},
    {"push", 0, NULL, "accept and merge the blocks of Spark's push-based shuffle", option_flag,
     AT(server.push)},
    {"metrics", 0, "FILE", "rewrite FILE every second with metrics, as Prometheus text",
     option_sole_text, AT(server.metrics_path)},
    {"max-connections", 0, "N",
     "refuse connections beyond N (default: 16384, or what descriptors and memory allow)",
     option_count, AT(server.connections_max), 1},
    {"max-registrations", 0, "N", "refuse executors beyond N (default: 65536)", option_count,
     AT(server.registrations_max), 1},
    {"idle-timeout", 0, "SECONDS",
     "close a connection that moves no byte for so long (default: 300)", option_count,
     AT(server.idle_seconds), 1, YEAR_SECONDS},
    {"drain-timeout", 0, "SECONDS", "how long fetches may go on after SIGTERM (default: 10)",
     option_count, AT(server.drain_seconds), 1, YEAR_SECONDS},
    {0},
};

/* The log is the server's output, so --quiet does not mute it. */
static void print_line(void *context, const char *line)
{
    fprintf(stderr, "faro: %s\n", line);
}

static faro_status run(struct invocation *invocation)
{
    struct serve_settings *settings = invocation->settings;
    if (invocation->operands.count)
        return fail(FARO_E_ARGUMENT, "faro serve takes no operands; did you mean --root %s?",
                    invocation->operands.items[0]);
    settings->server.roots = settings->roots.items;
    settings->server.root_count = settings->roots.count;
    settings->server.log = print_line;

    /* There is no progress to show, and its thread would take the signals. */
    progress_stop();
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    int stop_fd = signalfd(-1, &stops, SFD_CLOEXEC);
    if (stop_fd < 0)
        return fail_errno("cannot watch for signals");

    struct server *server = NULL;
    faro_status status = server_open(invocation->job->engine, &settings->server, &server)
                             ?: server_run(server, stop_fd);
    server_close(server);
    close(stop_fd);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "serve Spark's shuffle files, and datasets, over the network",
    .usage = "--root DIR [OPTION]...",
    .description = "Stands in for Spark's external shuffle service, and serves datasets to\n"
                   "'faro cat --connect'. It reads and deletes nothing outside the roots. Without\n"
                   "--secret-file, it serves anyone who can connect. It logs to standard error.\n"
                   "SIGTERM or SIGINT stops it once the fetches under way have ended.\n",
    .examples = "  faro serve --root /nvme0/spark --root /nvme1/spark --state /var/lib/faro\n"
                "  faro serve --root /data --listen 127.0.0.1:0 --metrics faro.prom\n",
    .options = options,
    .settings_bytes = sizeof(struct serve_settings),
    .run = run,
};
