/* Every rank keeps all the particles, moves an equal share of them, and tells all the others. */
#include <mpi.h>
#include <stdlib.h>

#include "particles.h"

void simulate(Particle *particles, int count, int side, int steps) {
    int rank, size, width = side + 2, cells = width * width;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int bytes[size], offsets[size], share = (count + size - 1) / size, from = 0, to = 0;
    for (int other = 0, done = 0; other < size; other++) {
        int taken = count - done < share ? count - done : share;
        bytes[other] = taken * sizeof(Particle), offsets[other] = done * sizeof(Particle);
        if (other == rank)
            from = done, to = done + taken;
        done += taken;
    }

    int *first = malloc(cells * sizeof *first), *next = malloc(count * sizeof *next);
    for (int step = 0; step < steps; step++) {
        for (int cell = 0; cell < cells; cell++)
            first[cell] = -1;
        for (int i = 0; i < count; i++) {
            int cell = cell_of(&particles[i], side);
            next[i] = first[cell], first[cell] = i;
        }
#pragma omp parallel for
        for (int i = from; i < to; i++) {
            int cell = cell_of(&particles[i], side);
            for (int row = -1; row <= 1; row++)
                for (int column = -1; column <= 1; column++)
                    for (int j = first[cell + row * width + column]; j >= 0; j = next[j])
                        push(&particles[i], &particles[j]);
        }
        for (int i = from; i < to; i++)
            move(&particles[i], side);
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, particles, bytes, offsets, MPI_BYTE, MPI_COMM_WORLD);
    }
    free(first), free(next);
}
