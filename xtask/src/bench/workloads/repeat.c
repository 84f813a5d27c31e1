/* Times many calls of a function, or with an argument many system calls. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 200000

static volatile int sink;

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Like most functions, it begins by saving a register. */
__attribute__((noipa)) void handle(void)
{
    __asm__ volatile("" ::: "memory");
    sink += __builtin_frame_address(0) != NULL;
}

int main(int count, char **arguments)
{
    int from = open("/dev/zero", O_RDONLY), to = open("/dev/null", O_WRONLY);
    char byte;
    double start_ns = now_ns();
    for (int i = 0; i < ROUNDS; i++)
        if (count == 1)
            handle();
        else if (read(from, &byte, 1) != 1 || write(to, &byte, 1) != 1)
            return 1;
    printf("each: %f\n", (now_ns() - start_ns) / ROUNDS / count);
}
