// `ranker ROUNDS`: nearly all of its time is in inlined code, its own and the standard library's.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

struct Score {
    static inline __attribute__((always_inline)) unsigned mix(unsigned value)
    {
        for (int i = 0; i < 60; i++)
            value = value * 2654435761u + (value >> 7);
        return value;
    }
};

__attribute__((noinline)) size_t rank(std::vector<unsigned> &scores, std::map<std::string, int> &names)
{
    for (unsigned &score : scores)
        score = Score::mix(score + 1);
    std::sort(scores.begin(), scores.end(), [](unsigned a, unsigned b) { return (a ^ 5) < (b ^ 5); });
    unsigned most = 0;
    for (int i = 0; i < 40; i++)
        most += *std::max_element(scores.begin() + i, scores.end());
    return names[std::to_string(most % 100)]++;
}

int main(int, char **argv)
{
    std::vector<unsigned> scores(20000);
    std::map<std::string, int> names;
    for (size_t i = 0; i < scores.size(); i++)
        scores[i] = (unsigned)i;
    for (int round = atoi(argv[1]); round > 0; round--)
        rank(scores, names);
}
