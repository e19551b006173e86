/* Gives every rank the particles, times simulate until the last rank returns, and prints rank 0's result. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "particles.h"

static void require(int condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    int threading, rank, count, side, steps;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    FILE *input = argc == 2 ? fopen(argv[1], "r") : NULL;
    require(input && fscanf(input, "%d %d %d", &count, &side, &steps) == 3, "usage: solve INPUT");
    Particle *particles = malloc(count * sizeof *particles);
    for (Particle *p = particles; p < particles + count; p++)
        require(fscanf(input, "%lf %lf %lf %lf", &p->x, &p->y, &p->vx, &p->vy) == 4, "Too few particles.");

    /* The second barrier keeps any rank from starting before the clock does. */
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    simulate(particles, count, side, steps);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;

    if (rank == 0) {
        for (int i = 0; i < count; i++)
            printf("%.9f %.9f\n", particles[i].x, particles[i].y);
        const char *path = getenv("GRIDCHALLENGE_CLOCK");
        FILE *report = path ? fopen(path, "w") : stderr;
        require(report && fprintf(report, "%.9f\n", seconds) > 0, "The time can't be reported.");
    }
    free(particles);
    return MPI_Finalize();
}
