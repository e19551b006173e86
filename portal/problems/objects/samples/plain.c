/* Labels one pixel at a time, joining it to its left and upper neighbours with union-find. */
#include <stdio.h>
#include <stdlib.h>

static int *parent;

static int find(int label) {
    while (parent[label] != label)
        label = parent[label] = parent[parent[label]];
    return label;
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    int width, height;
    if (!file || fscanf(file, "P4 %d %d", &width, &height) != 2 || fgetc(file) == EOF)
        return 1;

    size_t stride = (width + 7) / 8;
    unsigned char *row = malloc(stride);
    int *labels = calloc(width, sizeof *labels), last_label = 0, objects = 0;
    parent = malloc(((size_t)width * height / 2 + 2) * sizeof *parent);
    if (!row || !labels || !parent)
        return 1;

    for (int y = 0; y < height; y++) {
        if (fread(row, 1, stride, file) != stride)
            return 1;
        for (int x = 0; x < width; x++) {
            int left = x > 0 ? labels[x - 1] : 0, up = labels[x];
            if (!(row[x / 8] & 0x80 >> x % 8)) {
                labels[x] = 0;
            } else if (!left && !up) {
                labels[x] = ++last_label;
                parent[last_label] = last_label;
                objects++;
            } else if (!up) {
                labels[x] = left;
            } else if (left && find(left) != find(up)) {
                parent[find(left)] = find(up);
                objects--;
            }
        }
    }
    printf("%d\n", objects);
    return 0;
}
