/* Makes a child in the way that its argument names. Parent and child then work at the same time,
 * the parent 3000 times and the child 2000. */
#define _GNU_SOURCE
#include <ringscope.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

RS_COUNTER(items, "test", "items", 0);

__attribute__((noipa)) static void step(const char *name)
{
    rs_counter_add(&items, 1);
    RS_REGION("test", name);
}

__attribute__((no_instrument_function)) static int be_child(void *unused)
{
    /* The first thing that it does goes past the library, straight to an address. */
    rs_counter_add(&items, 1);
    for (int i = 1; i < 2000; i++)
        step("child");
    exit(0);
}

int main(int argc, char **argv)
{
    static char stack[1 << 18];
    int status;
    RS_REGION("test", "around");
    step("parent");
    if (!strcmp(argv[1], "clone"))
        clone(be_child, stack + sizeof stack, SIGCHLD, NULL);
    else if (!strcmp(argv[1], "_Fork") ? !_Fork() : !syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        be_child(NULL);
    for (int i = 1; i < 3000; i++)
        step("parent");
    wait(&status);
    return status != 0;
}
