/* One thread on one node. It reads whole rows of the image, and joins each black run to those above it. */
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int start, end, label;
} Run;

static int *parent, labels, room;
static long long objects;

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

static int new_label(void) {
    if (labels == room)
        require((parent = realloc(parent, (room = 2 * room + 1024) * sizeof *parent)) != NULL, "No memory.");
    objects++;
    parent[labels] = labels;
    return labels++;
}

static void label_row(Run *row, int count, const Run *above, int count_above) {
    for (int at = 0, first = 0; at < count; at++) {
        int label = -1;
        while (first < count_above && above[first].end <= row[at].start)
            first++;
        for (int other = first; other < count_above && above[other].start < row[at].end; other++) {
            int root = find(above[other].label);
            if (label >= 0 && label != root)
                parent[label] = root, objects--;
            label = root;
        }
        row[at].label = label < 0 ? new_label() : label;
    }
}

static int read_length(FILE *file) {
    int length = 0, byte;
    do {
        require((byte = getc(file)) != EOF, "A tile ends too soon.");
        length += byte;
    } while (byte == 255);
    return length;
}

/* Adds a tile's next row to the image's, where it spans `x` to `right`. Returns the new number of runs. */
static int read_row(FILE *file, int x, int right, Run *row, int count) {
    while (x < right && (x += read_length(file)) < right) {
        if (count == 0 || row[count - 1].end < x)
            row[count++].start = x;
        row[count - 1].end = x += read_length(file);
    }
    return count;
}

static int columns, rows, height;

static FILE *open_tile(const char *folder, int number, int *width) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, number);
    FILE *file = fopen(path, "rb");
    require(file != NULL, "This program needs every tile, so run it on one node.");
    require(fscanf(file, "%d %d %d %d", &columns, &rows, width, &height) == 4 && getc(file) == '\n', "Not a tile.");
    return file;
}

int main(int argc, char **argv) {
    int widest, count_above = 0;
    require(argc == 2, "Name the folder that has the tiles.");
    fclose(open_tile(argv[1], 0, &widest));
    size_t most = (size_t)columns * widest / 2 + 1;
    Run *row = malloc(most * sizeof *row), *above = malloc(most * sizeof *above);
    FILE *files[columns];
    int widths[columns];
    require(row && above, "No memory.");
    for (int band = 0; band < rows; band++) {
        for (int column = 0; column < columns; column++)
            files[column] = open_tile(argv[1], band * columns + column, &widths[column]);
        for (int y = 0; y < height; y++) {
            int count = 0;
            for (int column = 0; column < columns; column++)
                count = read_row(files[column], column * widest, column * widest + widths[column], row, count);
            label_row(row, count, above, count_above);
            Run *spare = above;
            above = row, count_above = count, row = spare;
        }
        for (int column = 0; column < columns; column++)
            fclose(files[column]);
    }
    printf("%lld\n", objects);
    return 0;
}
