/* Gives try.py its answers, in one process with no MPI. For an entry, begin with start.c. */
#include <stdio.h>

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    long long first, last, sum = 0, best = 0, longest = -1;
    if (!file || fscanf(file, "%lld %lld", &first, &last) != 2)
        return 1;
    for (long long start = first; start <= last; start++) {
        long long steps = 0;
        for (long long n = start; n > 1; n = n % 2 ? 3 * n + 1 : n / 2)
            steps++;
        sum += steps;
        if (steps > longest)
            longest = steps, best = start;
    }
    printf("%lld %lld\n", sum, best);
    return 0;
}
