/* Serves requests in four steps, of which query() takes half the time.
 * Its arguments are the percentage of its usual work that query() does, and the number of requests. */
#include <ringscope.h>
#include <stdint.h>
#include <stdlib.h>

RS_COUNTER(served, "server", "requests", 0);
RS_TIMER(logging, "server", "log", 0);
static volatile uint64_t state = 1;

#define STEP(name)                                                \
    __attribute__((noinline)) void name(long rounds)              \
    {                                                             \
        uint64_t value = state;                                   \
        rs_region_enter("server", #name);                         \
        while (rounds-- > 0)                                      \
            value = value * 6364136223846793005u + (value >> 33); \
        state = value;                                            \
        rs_region_leave();                                        \
    }

STEP(parse)
STEP(query)
STEP(render)
STEP(log_line)

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long percent = atol(argv[1]), requests = atol(argv[2]);
    for (long request = 0; request < requests; request++) {
        long size = 500 + request * 7919 % 1000;
        parse(size * 30);
        query(size * percent);
        render(size * 50);
        rs_timer_start(&logging);
        log_line(size);
        rs_timer_stop(&logging);
        rs_counter_add(&served, 1);
    }
    return 0;
}
