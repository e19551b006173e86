/* Visits each pair of stars once, several pairs at a time, in double precision. */
#include <math.h>
#include <stdio.h>

enum { MOST = 16384 };
static double x[MOST], y[MOST], z[MOST], mass[MOST], potential[MOST];

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    int count;
    if (!file || fscanf(file, "%d", &count) != 1 || count > MOST)
        return 1;
    for (int i = 0; i < count; i++)
        if (fscanf(file, "%lf %lf %lf %lf", &x[i], &y[i], &z[i], &mass[i]) != 4)
            return 1;

    for (int i = 1; i < count; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int j = 0; j < i; j++) {
            double dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j];
            double nearness = 1 / sqrt(dx * dx + dy * dy + dz * dz);
            sum += mass[j] * nearness;
            potential[j] += mass[i] * nearness;
        }
        potential[i] = sum;
    }
    for (int i = 0; i < count; i++)
        printf("%.14e\n", potential[i]);
    return 0;
}
