/* Every third call of `callback` is left by an exception of interpreter.cpp. With an argument, it never ends. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

void raise_error(void);
int protected_call(void (*function)(int), int argument);

#ifdef AS_PLUGIN
#define FROM_PLUGIN(name) ((__typeof__(&name))dlsym(dlopen("./libinterpreter.so", RTLD_NOW), #name))
#define raise_error FROM_PLUGIN(raise_error)
#define protected_call FROM_PLUGIN(protected_call)
#endif

__attribute__((noipa)) void callback(int number)
{
    usleep(1000);
    if (number % 3 == 0)
        raise_error();
}

int main(int count, char **arguments)
{
    int errors = 0;

    for (int number = 0; number < 30 || count > 1; number++)
        errors += protected_call(callback, number);
    printf("errors: %d\n", errors);
    return 0;
}
