/* Leaves it all to the C library: fscanf reads a row, and a search tree finds its station. */
#include <math.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char name[33];
    long lowest, highest, total, count;
} Station;

static int by_name(const void *a, const void *b) { return strcmp(a, b); }

static void print(const void *node, VISIT visit, int depth) {
    const Station *s = *(Station *const *)node;
    if (visit == postorder || visit == leaf) /* Which is how twalk says "in order". */
        printf("%s %.1f %.1f %.1f\n", s->name, s->lowest / 10.0, floor((double)s->total / s->count + 0.5) / 10,
               s->highest / 10.0);
}

int main(int argc, char **argv) {
    static Station stations[10001];
    Station *unused = stations;
    FILE *file = fopen(argv[1], "r");
    void *tree = NULL;
    for (double reading; fscanf(file, " %32[^;];%lf", unused->name, &reading) == 2;) {
        long tenths = lround(10 * reading);
        Station *s = *(Station **)tsearch(unused, &tree, by_name);
        if (s == unused)
            s->lowest = s->highest = tenths, unused++;
        s->lowest = tenths < s->lowest ? tenths : s->lowest;
        s->highest = tenths > s->highest ? tenths : s->highest;
        s->total += tenths, s->count++;
    }
    twalk(tree, print);
    return 0;
}
