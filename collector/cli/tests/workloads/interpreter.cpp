// A library that raises errors through its caller's functions, as LuaJIT does.
extern "C" void raise_error()
{
    throw 1;
}

extern "C" int protected_call(void (*function)(int), int argument)
{
    try {
        function(argument);
        return 0;
    } catch (int) {
        return 1;
    }
}
