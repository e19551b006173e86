/* Gives each rank a stretch of the range, and looks up the end of every flight in a table. */
#include <mpi.h>
#include <stdio.h>

enum { KNOWN = 1 << 18 };
static short known[KNOWN];

static int flight(long long n, long long known_below) {
    int steps = 0;
    while (n >= known_below) {
        if (n % 2)
            n = 3 * n + 1, steps++;
        int halvings = __builtin_ctzll(n);
        n >>= halvings;
        steps += halvings;
    }
    return steps + known[n];
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    FILE *file = fopen(argv[1], "r");
    long long first, last, mine = 0, sum;
    if (!file || fscanf(file, "%lld %lld", &first, &last) != 2)
        MPI_Abort(MPI_COMM_WORLD, 1);
    for (int n = 2; n < KNOWN; n++)
        known[n] = flight(n, n);

    long long length = last - first + 1, end = first + length * (rank + 1) / size;
    struct { int steps, start; } longest = {-1, 0}, best;
    for (long long start = first + length * rank / size; start < end; start++) {
        int steps = flight(start, KNOWN);
        mine += steps;
        if (steps > longest.steps)
            longest.steps = steps, longest.start = start;
    }

    MPI_Reduce(&longest, &best, 1, MPI_2INT, MPI_MAXLOC, 0, MPI_COMM_WORLD);
    MPI_Reduce(&mine, &sum, 1, MPI_LONG_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%lld %d\n", sum, best.start);
    return MPI_Finalize();
}
