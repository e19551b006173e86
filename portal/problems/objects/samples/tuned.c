/* Works on runs of black pixels instead of pixels, and keeps only two rows of them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For each byte: which of its pixels are set, and how many. */
static int set_pixels[256][8], set_count[256];

/* Lists the columns where the colour changes: each pair is a run's first pixel and the one after its last. */
static int list_runs(const unsigned char *row, int bytes, int *edges) {
    int count = 0, before = 0;
    for (int i = 0; i < bytes; i++) {
        int changes = (row[i] ^ (row[i] >> 1 | before << 7)) & 0xff, columns[8];
        for (int k = 0; k < 8; k++)
            columns[k] = 8 * i + set_pixels[changes][k];
        memcpy(edges + count, columns, sizeof columns);
        count += set_count[changes];
        before = row[i];
    }
    return count / 2;
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    int width, height;
    if (!file || fscanf(file, "P4 %d %d", &width, &height) != 2 || fgetc(file) == EOF)
        return 1;
    for (int byte = 0; byte < 256; byte++)
        for (int k = 0; k < 8; k++)
            if (byte & 0x80 >> k)
                set_pixels[byte][set_count[byte]++] = k;

    int stride = (width + 7) / 8, half = width + 16, runs_above = 0;
    unsigned char *row = calloc(stride + 1, 1); /* A white byte at the end closes the last run. */
    int *edges = malloc(2 * half * sizeof *edges), *parent = malloc(2 * half * sizeof *parent);
    if (!row || !edges || !parent)
        return 1;

    long objects = 0;
    for (int y = 0; y < height; y++) {
        if (fread(row, 1, stride, file) != (size_t)stride)
            return 1;
        row[stride - 1] &= 0xff << (8 * stride - width);
        /* Even rows use the first half of each array and odd rows the second. A run is its place in edges. */
        int here = y % 2 * half, above = half - here, runs = list_runs(row, stride + 1, edges + here);
        int here_end = here + 2 * runs, above_end = above + 2 * runs_above;
        for (int run = here; run < here_end; run += 2)
            parent[run] = run;
        objects += runs;
        while (here < here_end && above < above_end) {
            if (edges[here] < edges[above + 1] && edges[above] < edges[here + 1]) {
                int root = above;
                while (parent[root] != root)
                    root = parent[root] = parent[parent[root]];
                objects -= root != here;
                parent[root] = here;
            }
            if (edges[here + 1] < edges[above + 1])
                here += 2;
            else
                above += 2;
        }
        runs_above = runs;
    }
    printf("%ld\n", objects);
    return 0;
}
