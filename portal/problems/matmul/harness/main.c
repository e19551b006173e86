/* Calls matmul on new matrices each time, prints a checksum of each product, and reports the median time. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "matmul.h"

enum { CALLS = 5 };
static unsigned long long state;

/* A number from -1 to 1, by SplitMix64. */
static double uniform(void) {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (int64_t)(bits ^ bits >> 31) * 0x1p-63;
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv) {
    FILE *input = argc == 2 ? fopen(argv[1], "r") : NULL;
    int n;
    if (!input || fscanf(input, "%d %llu", &n, &state) != 2 || n < 1) {
        fputs("usage: solve INPUT, a file that holds a size and a seed\n", stderr);
        return 1;
    }
    size_t count = (size_t)n * n, bytes = (count * sizeof(double) + 63) / 64 * 64;
    double *a = aligned_alloc(64, bytes), *b = aligned_alloc(64, bytes), *c = aligned_alloc(64, bytes);
    double seconds[CALLS];

    for (int call = 0; call < CALLS; call++) {
        for (size_t i = 0; i < count; i++)
            a[i] = uniform(), b[i] = uniform(), c[i] = 0;

        long long start = nanoseconds();
        matmul(n, a, b, c);
        seconds[call] = (nanoseconds() - start + 1) / 1e9; /* A tiny call may end within one tick. */

        /* Each element has a weight of its own, from 1 to 3, so a wrong or misplaced one shows. */
        double checksum = 0;
        for (size_t i = 0; i < count; i++)
            checksum += (2 + uniform()) * c[i];
        printf("%.17g\n", checksum);
    }
    free(a), free(b), free(c);

    qsort(seconds, CALLS, sizeof *seconds, by_value);
    const char *path = getenv("GRIDCHALLENGE_CLOCK");
    FILE *report = path ? fopen(path, "w") : stderr;
    return !report || fprintf(report, "%.9f\n", seconds[CALLS / 2]) < 0;
}
