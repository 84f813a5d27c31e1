// Touches N fresh pages, says "touched", and holds them until its input ends. Then it prints the
// CPU time that it has used, in nanoseconds.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 2) return 1;
    size_t page = sysconf(_SC_PAGESIZE), len = page * atol(argv[1]);
    volatile char *memory =
        mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 1;
    // One fault for each page. A kernel without huge pages refuses, and needs no telling.
    madvise((void *)memory, len, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < len; at += page) memory[at] = 1;
    puts("touched");
    fflush(stdout);
    while (getchar() != EOF) {}

    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("%lld\n", used.tv_sec * 1000000000LL + used.tv_nsec);
    return 0;
}
