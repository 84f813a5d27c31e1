// A small robot: a sensor wakes a control loop, which competes with a planner's workers, while a
// logger syncs to disk. It is the workload of the browser tests.
//
// Usage: robot CYCLES [NAME OF THE LOGGER]
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 3, PERIOD_US = 4000, CYCLES_PER_PLAN = 25, CYCLES_PER_LOG = 10 };

struct task {
    char name[16];
    void (*step)(long cycle);
    int inbox[2];
    pthread_t thread;
};

static struct task control, logger, workers[WORKERS];

static long cpu_time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void compute(long us) {
    for (long end = cpu_time_us() + us; cpu_time_us() < end;)
        for (volatile int i = 0; i < 20000; i++) {}
}

static void post(struct task *task, long cycle) {
    if (write(task->inbox[1], &cycle, sizeof cycle) != sizeof cycle) abort();
}

static void steer(long cycle) {
    compute(700);
    if (cycle % CYCLES_PER_LOG == 0) post(&logger, cycle);
    for (int i = 0; i < WORKERS && cycle % CYCLES_PER_PLAN == 5; i++) post(&workers[i], cycle + i);
}

static void plan(long cycle) { compute(9000 + cycle % 7 * 3000); }

static void write_log(long cycle) {
    int file = open("robot.log", O_WRONLY | O_CREAT | O_APPEND, 0644);
    compute(400);
    dprintf(file, "cycle %ld\n", cycle);
    fsync(file);
    close(file);
}

static void *serve(void *argument) {
    struct task *task = argument;
    pthread_setname_np(pthread_self(), task->name);
    for (long cycle; read(task->inbox[0], &cycle, sizeof cycle) > 0;) task->step(cycle);
    return NULL;
}

static void start(struct task *task, const char *name, void (*step)(long)) {
    snprintf(task->name, sizeof task->name, "%s", name);
    task->step = step;
    if (pipe(task->inbox) || pthread_create(&task->thread, NULL, serve, task)) abort();
}

static void stop(struct task *task) {
    close(task->inbox[1]);
    pthread_join(task->thread, NULL);
}

int main(int argc, char **argv) {
    static const char *worker_names[WORKERS] = {"planner-0", "planner-1", "planner-2"};
    start(&control, "control-loop", steer);
    for (int i = 0; i < WORKERS; i++) start(&workers[i], worker_names[i], plan);
    start(&logger, argc > 2 ? argv[2] : "logger", write_log);
    for (long cycle = 0; cycle < atol(argv[1]); cycle++) {
        usleep(PERIOD_US);
        compute(150);
        post(&control, cycle);
    }
    stop(&control);
    for (int i = 0; i < WORKERS; i++) stop(&workers[i]);
    stop(&logger);
}
