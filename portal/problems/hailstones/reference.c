/* One process, which takes each run of halvings at once. */
#include <stdio.h>

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    long long first, last, sum = 0, best = 0, longest = -1;
    if (!file || fscanf(file, "%lld %lld", &first, &last) != 2)
        return 1;
    for (long long start = first; start <= last; start++) {
        long long steps = __builtin_ctzll(start), n = start >> steps;
        while (n > 1) {
            int halvings = __builtin_ctzll(n = 3 * n + 1);
            n >>= halvings;
            steps += 1 + halvings;
        }
        sum += steps;
        if (steps > longest)
            longest = steps, best = start;
    }
    printf("%lld %lld\n", sum, best);
    return 0;
}
