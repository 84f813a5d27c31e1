// Every third order is refused with an exception.
#include <cstdio>
#include <stdexcept>

namespace shop {
struct Till {
    __attribute__((noipa)) int check(int order)
    {
        if (order % 3 == 0)
            throw std::runtime_error("refused");
        return order;
    }

    __attribute__((noipa)) int take(int order)
    {
        try {
            return check(order) > 0;
        } catch (const std::exception &) {
            return 0;
        }
    }
};
} // namespace shop

int main()
{
    shop::Till till;
    int taken = 0;
    for (int order = 0; order < 30; order++)
        taken += till.take(order);
    std::printf("taken: %d\n", taken);
}
