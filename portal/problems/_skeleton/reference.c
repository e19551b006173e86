/* solve INPUT: what this prints is the answer. Participants never see this file. */
#include <stdio.h>

static char seen[1000000];

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    int count, number, distinct = 0;
    if (!file || fscanf(file, "%d", &count) != 1)
        return 1;
    while (fscanf(file, "%d", &number) == 1) {
        distinct += !seen[number];
        seen[number] = 1;
    }
    printf("%d\n", distinct);
    return 0;
}
