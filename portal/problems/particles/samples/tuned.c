/* Each rank owns a strip of rows, and trades only the particles near its edges. Particles are sorted by
   cell, so three cells in a row are one stretch of memory, which the threads read with no branches. */
#include <math.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "particles.h"

typedef struct {
    Particle p;
    int index, cell;
} Item;

/* Sends copies of its own items in the cells from `low` to before `high`, and appends those that arrive. */
static int trade(Item *items, int own, int held, int room, Item *outbox, int low, int high, int to, int from) {
    int leaving = 0, bytes;
    for (int i = 0; i < own && to != MPI_PROC_NULL; i++)
        if (items[i].cell >= low && items[i].cell < high)
            outbox[leaving++] = items[i];
    MPI_Status status;
    MPI_Sendrecv(outbox, leaving * sizeof(Item), MPI_BYTE, to, 0, items + held, (room - held) * sizeof(Item),
                 MPI_BYTE, from, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    return held + bytes / sizeof(Item);
}

/* A counting sort by cell. Afterwards, a cell's items begin at sorted[start[cell]]. */
static void sort(const Item *items, int held, Item *sorted, int *start, int cells) {
    memset(start, 0, (cells + 1) * sizeof *start);
    for (int i = 0; i < held; i++)
        start[items[i].cell]++;
    for (int cell = 0; cell < cells; cell++)
        start[cell + 1] += start[cell];
    for (int i = 0; i < held; i++)
        sorted[--start[items[i].cell]] = items[i];
}

/* The same as push and move. The sum of a number and its size is twice its positive part. */
static Item advanced(Item item, const Item *sorted, const int *start, int side) {
    double fx = 0, fy = 0;
    for (int row = -1; row <= 1; row++) {
        int middle = item.cell + row * (side + 2);
        for (int j = start[middle - 1]; j < start[middle + 2]; j++) {
            double dx = item.p.x - sorted[j].p.x, dy = item.p.y - sorted[j].p.y;
            double overlap = 1 - (dx * dx + dy * dy), twice = overlap + fabs(overlap);
            fx += twice * dx, fy += twice * dy;
        }
    }
    item.p.vx += STEP_TIME * STIFFNESS / 2 * fx, item.p.vy += STEP_TIME * STIFFNESS / 2 * fy;
    move(&item.p, side);
    item.cell = cell_of(&item.p, side);
    return item;
}

void simulate(Particle *particles, int count, int side, int steps) {
    int rank, size, width = side + 2, cells = width * width, own = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* A strip has two rows or more, so that only its neighbours' particles can come within reach in a step. */
    int strips = side < 2 ? 1 : side / 2 < size ? side / 2 : size;
    int low = (1 + side * rank / strips) * width, high = (1 + side * (rank + 1) / strips) * width;
    int below = rank > 0 ? rank - 1 : MPI_PROC_NULL, above = rank + 1 < strips ? rank + 1 : MPI_PROC_NULL;
    Item *items = malloc(count * sizeof *items), *sorted = malloc(count * sizeof *sorted);
    int *start = malloc((cells + 1) * sizeof *start);

    for (int i = 0; i < count; i++) {
        int cell = cell_of(&particles[i], side);
        if (cell >= low && cell < high)
            items[own++] = (Item){particles[i], i, cell};
    }
    for (int step = 0; step < steps && rank < strips; step++) {
        int held = trade(items, own, own, count, sorted, 0, low + width, below, above);
        held = trade(items, own, held, count, sorted, high - width, cells, above, below);
        sort(items, held, sorted, start, cells);
        own = start[high] - start[low];
#pragma omp parallel for
        for (int i = 0; i < own; i++)
            items[i] = advanced(sorted[start[low] + i], sorted, start, side);
    }

    /* Each particle is on one rank, so a sum over the ranks gathers them in order. */
    memset(particles, 0, count * sizeof *particles);
    for (int i = 0; i < own; i++)
        particles[items[i].index] = items[i].p;
    MPI_Reduce(rank ? particles : MPI_IN_PLACE, particles, 4 * count, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    free(items), free(sorted), free(start);
}
