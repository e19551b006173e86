/* Correct, and slow: for each star, adds up what every other star contributes. */
#include <math.h>
#include <stdio.h>

enum { MOST = 16384 };
static struct {
    double x, y, z, mass;
} stars[MOST];

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    int count;
    if (!file || fscanf(file, "%d", &count) != 1 || count > MOST) {
        fputs("usage: solve BODIES.txt\n", stderr);
        return 1;
    }
    for (int i = 0; i < count; i++)
        if (fscanf(file, "%lf %lf %lf %lf", &stars[i].x, &stars[i].y, &stars[i].z, &stars[i].mass) != 4)
            return 1;

    for (int i = 0; i < count; i++) {
        double potential = 0;
        for (int j = 0; j < count; j++) {
            double dx = stars[i].x - stars[j].x, dy = stars[i].y - stars[j].y, dz = stars[i].z - stars[j].z;
            if (j != i)
                potential += stars[j].mass / sqrt(dx * dx + dy * dy + dz * dz);
        }
        printf("%.12e\n", potential);
    }
    return 0;
}
