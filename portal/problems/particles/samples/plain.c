/* The starter kit's program with one OpenMP loop. It gains from threads, and nothing from ranks. */
#include <stdlib.h>

#include "particles.h"

void simulate(Particle *particles, int count, int side, int steps) {
    int width = side + 2, cells = width * width;
    int *first = malloc(cells * sizeof *first), *next = malloc(count * sizeof *next);
    for (int step = 0; step < steps; step++) {
        /* Make a linked list of the particles in each cell. */
        for (int cell = 0; cell < cells; cell++)
            first[cell] = -1;
        for (int i = 0; i < count; i++) {
            int cell = cell_of(&particles[i], side);
            next[i] = first[cell], first[cell] = i;
        }
#pragma omp parallel for
        for (int i = 0; i < count; i++) {
            int cell = cell_of(&particles[i], side);
            for (int row = -1; row <= 1; row++)
                for (int column = -1; column <= 1; column++)
                    for (int j = first[cell + row * width + column]; j >= 0; j = next[j])
                        push(&particles[i], &particles[j]);
        }
        for (int i = 0; i < count; i++)
            move(&particles[i], side);
    }
    free(first), free(next);
}
