/* A correct MPI program that shares out the sum, one step at a time. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    FILE *file = fopen(argv[1], "r");
    long long first, last, mine = 0, sum;
    if (!file || fscanf(file, "%lld %lld", &first, &last) != 2)
        MPI_Abort(MPI_COMM_WORLD, 1);

    struct { int steps, start; } longest = {-1, 0}, best;
    for (long long start = first + rank; start <= last; start += size) {
        int steps = 0;
        for (long long n = start; n > 1; n = n % 2 ? 3 * n + 1 : n / 2)
            steps++;
        mine += steps;
        if (steps > longest.steps)
            longest.steps = steps, longest.start = start;
    }

    /* Of equal values, MPI_MAXLOC keeps the smallest second number. */
    MPI_Reduce(&longest, &best, 1, MPI_2INT, MPI_MAXLOC, 0, MPI_COMM_WORLD);
    MPI_Reduce(&mine, &sum, 1, MPI_LONG_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%lld %d\n", sum, best.start);
    return MPI_Finalize();
}
