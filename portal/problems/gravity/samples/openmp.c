/* Shares the stars among threads, and spends the tolerance: square roots are taken in single precision. */
#include <math.h>
#include <stdio.h>

enum { MOST = 16384 };
static double x[MOST], y[MOST], z[MOST], mass[MOST], potential[MOST];

static double potential_from(int first, int end, int star) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int j = first; j < end; j++) {
        /* The subtraction stays in double precision, where near neighbours don't cancel out. */
        double dx = x[star] - x[j], dy = y[star] - y[j], dz = z[star] - z[j];
        sum += mass[j] * (1 / sqrtf((float)(dx * dx + dy * dy + dz * dz)));
    }
    return sum;
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    int count;
    if (!file || fscanf(file, "%d", &count) != 1 || count > MOST)
        return 1;
    for (int i = 0; i < count; i++)
        if (fscanf(file, "%lf %lf %lf %lf", &x[i], &y[i], &z[i], &mass[i]) != 4)
            return 1;

#pragma omp parallel for
    for (int i = 0; i < count; i++)
        potential[i] = potential_from(0, i, i) + potential_from(i + 1, count, i);
    for (int i = 0; i < count; i++)
        printf("%.8e\n", potential[i]);
    return 0;
}
