#include "progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"

#define TICK_NS (SECOND_NS / 5)
#define LOG_INTERVAL_NS (10 * SECOND_NS)
#define STACK_BYTES (256 * KIB)

/* One for the process, as standard error is. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t stop;
    pthread_t thread;
    const struct stats *stats;
    bool muted, running;
    bool on_terminal;
    bool yields_to_output; /* what is written next may reach this screen, through a pager */
    bool drawn;
} screen = {.mutex = PTHREAD_MUTEX_INITIALIZER, .stop = PTHREAD_COND_INITIALIZER};

/* The point that a phase's rate is measured from. */
struct progress_point {
    const char *phase;
    uint64_t done_bytes, ns;
};

static void erase_line(void)
{
    if (screen.drawn)
        fputs("\r\033[K", stderr);
    screen.drawn = false;
}

void warnings_mute(void)
{
    screen.muted = true;
}

void warn_user(const char *format, ...)
{
    if (screen.muted)
        return;
    char line[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    text_vprint(line, sizeof line, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&screen.mutex);
    erase_line();
    fprintf(stderr, "faro: %s\n", line);
    pthread_mutex_unlock(&screen.mutex);
}

/* "read: 1.2 GiB of 4.0 GiB (30%), 610 MiB/s, 0:05 left" */
static void describe(struct progress_point since, struct progress_point now, char *line,
                     size_t size)
{
    uint64_t total = screen.stats->total_bytes, done = now.done_bytes;
    double rate = (double)(done - since.done_bytes) * SECOND_NS / (double)(now.ns - since.ns);
    bool bounded = total && total != UINT64_MAX && done <= total;

    size_t length = snprintf(line, size, "faro: %.32s: %s", now.phase, size_text(done).text);
    if (bounded)
        length += snprintf(line + length, size - length, " of %s (%d%%)", size_text(total).text,
                           (int)(100.0 * (double)done / (double)total));
    length += snprintf(line + length, size - length, ", %s/s", size_text((uint64_t)rate).text);
    if (bounded && rate >= 1) {
        uint64_t left = (uint64_t)((double)(total - done) / rate);
        snprintf(line + length, size - length, ", %" PRIu64 ":%02" PRIu64 " left", left / 60,
                 left % 60);
    }
}

static void draw(const char *line)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K\r", (window.ws_col ? window.ws_col : 80) - 1, line);
    screen.drawn = true;
}

/* Returns false once the job has ended. */
static bool sleep_one_tick(void)
{
    struct timespec until = clock_deadline(CLOCK_MONOTONIC, TICK_NS);
    if (screen.running)
        pthread_cond_clockwait(&screen.stop, &screen.mutex, CLOCK_MONOTONIC, &until);
    return screen.running;
}

static void *show_progress(void *unused)
{
    pthread_setname_np(pthread_self(), "faro-progress");
    struct progress_point since = {.ns = machine_now_ns()};
    uint64_t due_ns = since.ns + SECOND_NS;
    pthread_mutex_lock(&screen.mutex);
    while (sleep_one_tick() && !(screen.yields_to_output && screen.stats->bytes_out)) {
        struct progress_point now = {screen.stats->phase, screen.stats->done_bytes,
                                     machine_now_ns()};
        if (now.phase != since.phase || now.done_bytes < since.done_bytes) {
            since = now;
            continue;
        }
        /* Until something has been read, the user may be typing the input. */
        if (!now.phase || now.ns < due_ns || (screen.on_terminal && !now.done_bytes))
            continue;
        char line[200];
        describe(since, now, line, sizeof line);
        if (screen.on_terminal) {
            draw(line);
        } else {
            fprintf(stderr, "%s\n", line);
            due_ns = now.ns + LOG_INTERVAL_NS;
        }
    }
    erase_line();
    pthread_mutex_unlock(&screen.mutex);
    return NULL;
}

static bool can_redraw(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void progress_start(const struct invocation *invocation)
{
    bool results_to_stdout = !invocation->handle->request->operation.output.paths.count;
    screen.on_terminal = can_redraw();
    if (invocation->quiet || invocation->explain || !(invocation->progress || screen.on_terminal))
        return;
    struct stat output;
    screen.yields_to_output = !invocation->progress && results_to_stdout &&
                              fstat(STDOUT_FILENO, &output) == 0 &&
                              (S_ISFIFO(output.st_mode) || isatty(STDOUT_FILENO));
    screen.stats = &invocation->job->stats;
    screen.running = true;
    if (thread_create(&screen.thread, STACK_BYTES, show_progress, NULL) != 0)
        screen.running = false; /* the job matters more than its progress */
}

void progress_stop(void)
{
    if (!screen.running)
        return;
    pthread_mutex_lock(&screen.mutex);
    screen.running = false;
    pthread_cond_signal(&screen.stop);
    pthread_mutex_unlock(&screen.mutex);
    pthread_join(screen.thread, NULL);
}
