/* Counts objects as runs of black pixels, less the contacts between rows that join two separate objects.
 * Runs and contacts are found 64 pixels at a time. A set's root is always its newest run, so only the runs
 * of two rows are ever looked at, and they fit in a ring that stays in the cache. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Reads a row, with its leftmost pixel in the lowest bit and its padding cleared. */
static int read_row(FILE *file, uint64_t *row, int width) {
    size_t bytes = (width + 7) / 8, words = (width + 63) / 64;
    if (fread(row, 1, bytes, file) != bytes)
        return 0;
    for (size_t i = 0; i < words; i++) {
        uint64_t bits = row[i];
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        bits = __builtin_bswap64(bits);
#endif
        bits = (bits & 0xf0f0f0f0f0f0f0f0) >> 4 | (bits & 0x0f0f0f0f0f0f0f0f) << 4;
        bits = (bits & 0xcccccccccccccccc) >> 2 | (bits & 0x3333333333333333) << 2;
        row[i] = (bits & 0xaaaaaaaaaaaaaaaa) >> 1 | (bits & 0x5555555555555555) << 1;
    }
    if (width % 64)
        row[words - 1] &= (UINT64_C(1) << width % 64) - 1;
    return 1;
}

static uint64_t first_pixels(uint64_t bits, uint64_t word_before) { return bits & ~(bits << 1 | word_before >> 63); }

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    int width, height;
    if (!file || fscanf(file, "P4 %d %d", &width, &height) != 2 || fgetc(file) == EOF)
        return 1;

    int words = (width + 63) / 64;
    uint32_t ring = 64;
    while (ring < (uint32_t)width + 2)
        ring *= 2;
    uint32_t mask = ring - 1, *parent = malloc(ring * sizeof *parent);
    /* Word 0 of each row is a white margin. */
    uint64_t *above = calloc(words + 1, 8), *row = calloc(words + 1, 8);
    if (!parent || !above || !row)
        return 1;

    uint32_t runs = 0, runs_above = 0, joins = 0;
    for (int y = 0; y < height; y++) {
        if (!read_row(file, row + 1, width))
            return 1;
        uint32_t runs_before_row = runs;
        for (int i = 1; i <= words; i++) {
            uint64_t starts = first_pixels(row[i], row[i - 1]);
            uint64_t starts_above = first_pixels(above[i], above[i - 1]);
            uint64_t contacts = first_pixels(row[i] & above[i], row[i - 1] & above[i - 1]);
            uint32_t new_runs = __builtin_popcountll(starts);
            for (uint32_t run = runs + 1; run <= runs + new_runs; run++)
                parent[run & mask] = run & mask;
            for (; contacts; contacts &= contacts - 1) {
                uint64_t so_far = contacts ^ (contacts - 1);
                uint32_t run = (runs + __builtin_popcountll(starts & so_far)) & mask;
                uint32_t other = (runs_above + __builtin_popcountll(starts_above & so_far)) & mask;
                while (parent[other] != other) {
                    uint32_t next = parent[other];
                    parent[other] = run;
                    other = next;
                }
                joins += other != run;
                parent[other] = run;
            }
            runs += new_runs;
            runs_above += __builtin_popcountll(starts_above);
        }
        runs_above = runs_before_row;
        uint64_t *spare = above;
        above = row;
        row = spare;
    }
    printf("%lu\n", (unsigned long)(runs - joins));
    return 0;
}
