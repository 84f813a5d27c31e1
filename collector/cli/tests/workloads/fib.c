/* fib(n) makes 2 * fib(n + 1) - 1 calls. With "pause" it first says so and waits for a line; with
 * "crash" it ends in a crash. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __attribute__((noipa)) int fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static __attribute__((noipa)) void crash(void)
{
    *(volatile int *)NULL = 0;
}

static __attribute__((noipa)) void pause_for_line(const char *text)
{
    puts(text);
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[2] : "";
    if (!strcmp(mode, "pause"))
        pause_for_line("before");
    printf("%d\n", fib(atoi(argv[1])));
    if (!strcmp(mode, "pause"))
        pause_for_line("after");
    if (!strcmp(mode, "crash"))
        crash();
    return 0;
}
