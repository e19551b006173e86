/* Correct, and slow: sorts the numbers, then counts the places where they change. */
#include <stdio.h>
#include <stdlib.h>

static int numbers[500000];

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    int count, distinct = 0;
    if (!file || fscanf(file, "%d", &count) != 1)
        return 1;
    for (int i = 0; i < count; i++)
        if (fscanf(file, "%d", &numbers[i]) != 1)
            return 1;
    qsort(numbers, count, sizeof *numbers, compare);
    for (int i = 0; i < count; i++)
        distinct += i == 0 || numbers[i] != numbers[i - 1];
    printf("%d\n", distinct);
    return 0;
}
