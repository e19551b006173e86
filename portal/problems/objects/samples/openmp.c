/* Each thread joins the runs of a band of rows, 64 pixels at a time; then the bands are stitched together. */
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int width, height, words;
static size_t stride;
static unsigned char *raster;
static uint32_t *parent, *runs_before;

/* Word i of row y, with its leftmost pixel in the lowest bit. */
static uint64_t pixels(int y, int i) {
    const unsigned char *at = raster + y * stride + 8 * i;
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (int k = 0; k < 8; k++)
        bits |= (uint64_t)at[k] << 8 * k;
    bits = (bits & 0xf0f0f0f0f0f0f0f0) >> 4 | (bits & 0x0f0f0f0f0f0f0f0f) << 4;
    bits = (bits & 0xcccccccccccccccc) >> 2 | (bits & 0x3333333333333333) << 2;
    bits = (bits & 0xaaaaaaaaaaaaaaaa) >> 1 | (bits & 0x5555555555555555) << 1;
    return 64 * (i + 1) > width ? bits & ((UINT64_C(1) << width % 64) - 1) : bits;
}

static uint64_t first_pixels(uint64_t bits, uint64_t word_before) { return bits & ~(bits << 1 | word_before >> 63); }

static uint32_t count_runs(int y) {
    uint32_t runs = 0;
    uint64_t before = 0;
    for (int i = 0; i < words; i++) {
        uint64_t bits = pixels(y, i);
        runs += __builtin_popcountll(first_pixels(bits, before));
        before = bits;
    }
    return runs;
}

static uint32_t find(uint32_t run) {
    while (parent[run] != run)
        run = parent[run] = parent[parent[run]];
    return run;
}

/* Joins row y to the row above, and returns by how many that lowers the number of objects. */
static uint32_t join_rows(int y) {
    uint32_t joins = 0, runs = runs_before[y], runs_above = runs_before[y - 1];
    uint64_t before = 0, before_above = 0;
    for (int i = 0; i < words; i++) {
        uint64_t row = pixels(y, i), above = pixels(y - 1, i);
        uint64_t starts = first_pixels(row, before), starts_above = first_pixels(above, before_above);
        uint64_t contacts = first_pixels(row & above, before & before_above);
        for (; contacts; contacts &= contacts - 1) {
            uint64_t so_far = contacts ^ (contacts - 1);
            uint32_t lower = find(runs + __builtin_popcountll(starts & so_far));
            uint32_t upper = find(runs_above + __builtin_popcountll(starts_above & so_far));
            joins += upper != lower;
            parent[upper] = lower;
        }
        runs += __builtin_popcountll(starts);
        runs_above += __builtin_popcountll(starts_above);
        before = row;
        before_above = above;
    }
    return joins;
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file || fscanf(file, "P4 %d %d", &width, &height) != 2 || fgetc(file) == EOF)
        return 1;
    stride = (width + 7) / 8;
    words = (width + 63) / 64;
    raster = calloc(stride * height + 8, 1);
    runs_before = calloc(height + 1, sizeof *runs_before);
    if (!raster || !runs_before || fread(raster, stride, height, file) != (size_t)height)
        return 1;

#pragma omp parallel for
    for (int y = 0; y < height; y++)
        runs_before[y + 1] = count_runs(y);
    for (int y = 0; y < height; y++)
        runs_before[y + 1] += runs_before[y];
    parent = malloc((runs_before[height] + 1) * sizeof *parent);
    if (!parent)
        return 1;

    int band = (height + omp_get_max_threads() - 1) / omp_get_max_threads();
    uint32_t joins = 0;
#pragma omp parallel for reduction(+ : joins)
    for (int top = 0; top < height; top += band) {
        for (int y = top; y < top + band && y < height; y++) {
            for (uint32_t run = runs_before[y] + 1; run <= runs_before[y + 1]; run++)
                parent[run] = run;
            if (y > top)
                joins += join_rows(y);
        }
    }
    for (int top = band; top < height; top += band)
        joins += join_rows(top);
    printf("%lu\n", (unsigned long)(runs_before[height] - joins));
    return 0;
}
