/* Correct, and slow: finds a black pixel, erases its whole object with a flood fill, and repeats. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    int width, height;
    /* Exactly one newline ends the header: the next byte is pixels, even if it looks like white space. */
    if (!file || fscanf(file, "P4 %d %d", &width, &height) != 2 || fgetc(file) != '\n') {
        fputs("usage: solve IMAGE.pbm\n", stderr);
        return 1;
    }

    /* One byte a pixel, with a white border, so that every pixel has four neighbours. */
    int across = width + 2, size = across * (height + 2);
    char *black = calloc(size, 1);
    int *stack = malloc(size * sizeof *stack);
    if (!black || !stack)
        return 1;
    for (int y = 0; y < height; y++) {
        int byte = 0;
        for (int x = 0; x < width; x++) {
            if (x % 8 == 0)
                byte = fgetc(file);
            black[(y + 1) * across + x + 1] = byte >> (7 - x % 8) & 1;
        }
    }

    int objects = 0, steps[] = {-1, 1, -across, across};
    for (int start = 0; start < size; start++) {
        if (!black[start])
            continue;
        objects++;
        int waiting = 0;
        black[start] = 0;
        stack[waiting++] = start;
        while (waiting > 0) {
            int pixel = stack[--waiting];
            for (int i = 0; i < 4; i++) {
                if (black[pixel + steps[i]]) {
                    black[pixel + steps[i]] = 0;
                    stack[waiting++] = pixel + steps[i];
                }
            }
        }
    }
    printf("%d\n", objects);
    return 0;
}
