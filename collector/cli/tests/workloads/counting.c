/* The twin of collector/probe/examples/counting.rs. */
#include <pthread.h>
#include <ringscope.h>

RS_COUNTER(primes, "test", "primes", 0);
RS_COUNTER(shared, "test", "shared", 1);
RS_COUNTER(unused, "test", "unused", 0);
RS_TIMER(work, "test", "work", 0);
RS_GAUGE(level, "test", "level");

static void *worker(void *result)
{
    RS_REGION("test", "worker");
    rs_timer_start(&work);
    rs_counter_add(&shared, 5);
    rs_counter_add(&shared, 10);
    rs_timer_stop(&work);
    return result;
}

int main(void)
{
    static const int numbers[] = {2, 3, 5, 7, 11, 13};
    pthread_t threads[3];
    int i;

    rs_region_enter("test", "all");
    for (i = 0; i < 6; i++) {
        rs_counter_add(&primes, numbers[i]);
        rs_gauge_set(&level, numbers[i]);
    }
    rs_mark("test", "halfway");
    for (i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    rs_region_leave();
    return 0;
}
