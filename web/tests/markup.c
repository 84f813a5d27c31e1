// A thread and a region whose names would be markup to a browser, and commands to a terminal.
#define _GNU_SOURCE
#include <pthread.h>
#include <ringscope.h>
#include <unistd.h>

int main(void) {
    pthread_setname_np(pthread_self(), "<img src=t>\033[1m");
    for (int i = 0; i < 5; i++) {
        rs_region_enter("test", "<img src=r>\033]0;title\a\033[2J");
        usleep(2000);
        rs_region_leave();
    }
    return 0;
}
