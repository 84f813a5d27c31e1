// Throws through two frames, three times.
extern "C" {
__attribute__((noipa)) void thrower() { throw 1; }
__attribute__((noipa)) void middle() { thrower(); __asm__ volatile(""); }
__attribute__((noipa)) void after() {}
}

int main()
{
    for (int i = 0; i < 3; i++) {
        try {
            middle();
        } catch (int) {
            after();
        }
    }
}
