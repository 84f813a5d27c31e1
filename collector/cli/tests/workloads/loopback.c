/* A client asks a server every 50 ms, over TCP or, with an argument, a socket pair. One reply takes
   200 ms. */
#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { REQUESTS = 20, PERIOD_NS = 50000000, SLOW_NS = 200000000 };

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static int connect_by_tcp(int ends[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *place = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    return bind(listener, place, size) || listen(listener, 1) ||
           getsockname(listener, place, &size) || connect(ends[0], place, size) ||
           (ends[1] = accept(listener, 0, 0)) < 0;
}

static int serve(int end)
{
    char byte;
    prctl(PR_SET_NAME, "server");
    for (int i = 0; i < REQUESTS && read(end, &byte, 1) == 1; i++) {
        for (long done_ns = now_ns() + (i == 10 ? SLOW_NS : 200000); now_ns() < done_ns;) {
        }
        if (write(end, &byte, 1) != 1)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    int ends[2];
    char byte = 0;
    if (argc > 1 ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : connect_by_tcp(ends))
        return 1;
    if (!fork())
        return serve(ends[1]);
    prctl(PR_SET_NAME, "asker");
    for (int i = 0; i < REQUESTS; i++) {
        long due_ns = (now_ns() / PERIOD_NS + 1) * PERIOD_NS;
        struct timespec due = {due_ns / 1000000000, due_ns % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, 0);
        if (write(ends[0], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
            return 1;
    }
    wait(0);
}
