/* A correct but slow entry. It labels the image pixel by pixel, and needs every tile, so it runs on one node. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int columns, rows, *parent, labels;

static void require(int condition, const char *otherwise) {
    if (!condition) {
        fprintf(stderr, "%s\n", otherwise);
        exit(1);
    }
}

static int find(int label) {
    while (parent[label] != label)
        label = parent[label] = parent[parent[label]];
    return label;
}

/* Returns the tile's pixels, row by row, with 1 for black. */
static char *read_tile(const char *folder, int number, int *width, int *height) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, number);
    FILE *file = fopen(path, "rb");
    require(file != NULL, "This program needs every tile, so run it on one node.");
    require(fscanf(file, "%d %d %d %d", &columns, &rows, width, height) == 4 && getc(file) == '\n', "Not a tile.");
    char *pixels = malloc(*width * *height);
    for (int y = 0; y < *height; y++) {
        for (int x = 0, is_black = 0; x < *width; is_black = !is_black) {
            for (int byte = 255; byte == 255; x += byte) {
                require((byte = getc(file)) != EOF, "A tile ends too soon.");
                memset(pixels + y * *width + x, is_black, byte);
            }
        }
    }
    fclose(file);
    return pixels;
}

int main(int argc, char **argv) {
    int widest, tallest, width, height;
    require(argc == 2, "Name the folder that has the tiles.");
    free(read_tile(argv[1], 0, &widest, &tallest));
    /* The label of the latest pixel in each of the image's columns, and in each row of a band of tiles. 0 is white. */
    int *above = calloc(columns * widest, sizeof *above), *beside = calloc(tallest, sizeof *beside);
    long long objects = 0;
    for (int number = 0; number < columns * rows; number++) {
        char *pixels = read_tile(argv[1], number, &width, &height);
        parent = realloc(parent, ((size_t)labels + width * height + 1) * sizeof *parent);
        require(parent != NULL, "No memory.");
        if (number % columns == 0)
            memset(beside, 0, tallest * sizeof *beside);
        for (int y = 0; y < height; y++) {
            int *up = above + number % columns * widest, label = beside[y];
            for (int x = 0; x < width; up[x++] = label) {
                if (!pixels[y * width + x]) {
                    label = 0;
                } else if (!label && !up[x]) {
                    label = ++labels, parent[label] = label, objects++;
                } else if (up[x]) {
                    if (label && label != up[x] && find(label) != find(up[x]))
                        parent[find(label)] = find(up[x]), objects--;
                    label = up[x];
                }
            }
            beside[y] = label;
        }
        free(pixels);
    }
    printf("%lld\n", objects);
    return 0;
}
