// Threads that index words through the standard containers, and throw at some of them.
#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace words {

struct Speller {
    virtual ~Speller() = default;
    virtual std::string spell(unsigned number) const = 0;
};

struct Letters : Speller {
    std::string spell(unsigned number) const override
    {
        return number < 26 ? std::string(1, char('a' + number)) : spell(number / 26) + spell(number % 26);
    }
};

__attribute__((noipa)) void refuse(const std::string &word)
{
    throw std::invalid_argument(word);
}

__attribute__((noipa)) void check(const std::string &word)
{
    if (word.back() == 'z')
        refuse(word);
}

__attribute__((noipa)) void count(std::map<std::string, int> &index, const std::string &word)
{
    index[word]++;
}

__attribute__((noipa)) void build(unsigned seed, std::size_t *result)
{
    std::unique_ptr<Speller> speller = std::make_unique<Letters>();
    std::map<std::string, int> index;
    for (unsigned i = 0; i < 260; i++) {
        std::string word = speller->spell(seed * 26 + i * 7);
        try {
            check(word);
        } catch (const std::invalid_argument &) {
            word = "refused";
        }
        count(index, word);
    }
    std::vector<std::pair<int, std::string>> ranking;
    for (const auto &[word, times] : index)
        ranking.emplace_back(times, word);
    std::sort(ranking.begin(), ranking.end());
    *result = ranking.size();
}

}

int main()
{
    std::size_t results[3];
    std::vector<std::thread> threads;
    for (unsigned i = 0; i < 3; i++)
        threads.emplace_back(words::build, i, &results[i]);
    for (auto &thread : threads)
        thread.join();
    std::printf("%zu\n", results[0] + results[1] + results[2]);
}
