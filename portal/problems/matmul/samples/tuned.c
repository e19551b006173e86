/* Keeps a tile of c in vector registers, and copies the strip of b that it needs into a buffer that stays
   in the cache whatever n is. */
#include <string.h>

#include "matmul.h"

enum { LANES = 4, ROWS = 6, COLUMNS = 2 * LANES, DEPTH = 256, BAND = 16 * ROWS };
typedef double vector __attribute__((vector_size(LANES * sizeof(double))));

static int min(int a, int b) { return a < b ? a : b; }

static void add_tile(int n, const double *a, vector strip[][2], double *c, int rows, int columns, int depth) {
    vector sums[ROWS][2] = {0};
    const double *row[ROWS];
    for (int i = 0; i < ROWS; i++)
        row[i] = a + min(i, rows - 1) * n; /* Past the edge, the last row is used again and then dropped. */
    for (int k = 0; k < depth; k++)
        for (int i = 0; i < ROWS; i++) {
            sums[i][0] += row[i][k] * strip[k][0];
            sums[i][1] += row[i][k] * strip[k][1];
        }
    double tile[ROWS][COLUMNS];
    memcpy(tile, sums, sizeof tile);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            c[i * n + j] += tile[i][j];
}

void matmul(int n, const double *a, const double *b, double *c) {
    vector strip[DEPTH][2] = {0};
    for (int k = 0; k < n; k += DEPTH)
        for (int band = 0; band < n; band += BAND)
            for (int j = 0; j < n; j += COLUMNS) {
                int depth = min(DEPTH, n - k), columns = min(COLUMNS, n - j);
                for (int d = 0; d < depth; d++)
                    if (columns == COLUMNS) /* A copy of a constant size needs no call. */
                        memcpy(strip[d], &b[(k + d) * n + j], sizeof strip[d]);
                    else
                        memcpy(strip[d], &b[(k + d) * n + j], columns * sizeof *b);
                for (int i = band; i < min(band + BAND, n); i += ROWS)
                    add_tile(n, &a[i * n + k], strip, &c[i * n + j], min(ROWS, n - i), columns, depth);
            }
}
