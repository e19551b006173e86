/* Threads on one node. Each counts whole tiles, and then the objects that meet at their borders are joined. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 4096, TOP = 0, BOTTOM, LEFT, RIGHT };

typedef struct {
    int start, end, label;
} Run;

typedef struct {
    int columns, rows, width, height, objects;
    int *borders[4]; /* For each pixel: 0 if it is white, or else its object's name, from 1 to `names`. */
    int names;
} Tile;

static void require(int condition, const char *otherwise) {
    if (!condition) {
        fprintf(stderr, "%s\n", otherwise);
        exit(1);
    }
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    require(memory != NULL, "No memory.");
    return memory;
}

static int find(int *parent, int label) {
    while (parent[label] != label)
        label = parent[label] = parent[parent[label]];
    return label;
}

/* Returns 1 if they were two objects. */
static int join(int *parent, int one, int other) {
    one = find(parent, one), other = find(parent, other);
    parent[one] = other;
    return one != other;
}

static int read_length(FILE *file) {
    int length = 0, byte;
    do {
        require((byte = getc_unlocked(file)) != EOF, "A tile ends too soon.");
        length += byte;
    } while (byte == 255);
    return length;
}

static FILE *open_tile(const char *folder, int number, Tile *tile) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, number);
    FILE *file = fopen(path, "rb");
    require(file != NULL, "This program needs every tile, so run it on one node.");
    int fields = fscanf(file, "%d %d %d %d", &tile->columns, &tile->rows, &tile->width, &tile->height);
    require(fields == 4 && getc(file) == '\n', "Not a tile.");
    return file;
}

static int length_of(const Tile *tile, int side) { return side < LEFT ? tile->width : tile->height; }

static void note_borders(Tile *tile, int y, Run run) {
    for (int x = run.start; y == 0 && x < run.end; x++)
        tile->borders[TOP][x] = run.label;
    for (int x = run.start; y == tile->height - 1 && x < run.end; x++)
        tile->borders[BOTTOM][x] = run.label;
    if (run.start == 0)
        tile->borders[LEFT][y] = run.label;
    if (run.end == tile->width)
        tile->borders[RIGHT][y] = run.label;
}

static void count_tile(FILE *file, Tile *tile, int *parent) {
    Run both[2][MOST / 2];
    int labels = 0;
    for (int side = 0; side < 4; side++)
        tile->borders[side] = allocate(length_of(tile, side), sizeof(int));
    for (int y = 0, count_above = 0; y < tile->height; y++) {
        Run *row = both[y % 2], *above = both[1 - y % 2];
        int count = 0;
        for (int x = 0, first = 0; x < tile->width && (x += read_length(file)) < tile->width;) {
            Run run = {.start = x};
            run.end = x += read_length(file);
            while (first < count_above && above[first].end <= run.start)
                first++;
            for (int other = first; other < count_above && above[other].start < run.end; other++) {
                if (run.label)
                    tile->objects -= join(parent, run.label, above[other].label);
                run.label = above[other].label;
            }
            if (!run.label)
                run.label = ++labels, parent[labels] = labels, tile->objects++;
            note_borders(tile, y, row[count++] = run);
        }
        count_above = count;
    }
    int *names = allocate(labels + 1, sizeof *names);
    for (int side = 0; side < 4; side++) {
        for (int at = 0, *border = tile->borders[side]; at < length_of(tile, side); at++) {
            if (border[at]) {
                int root = find(parent, border[at]);
                border[at] = names[root] = names[root] ? names[root] : ++tile->names;
            }
        }
    }
    free(names);
}

int main(int argc, char **argv) {
    Tile first;
    require(argc == 2, "Name the folder that has the tiles.");
    fclose(open_tile(argv[1], 0, &first));
    int count = first.columns * first.rows;
    Tile *tiles = allocate(count, sizeof *tiles);
#pragma omp parallel
    {
        int *parent = allocate(MOST * MOST / 2 + 1, sizeof *parent);
#pragma omp for schedule(dynamic)
        for (int number = 0; number < count; number++) {
            Tile tile = {0};
            FILE *file = open_tile(argv[1], number, &tile);
            count_tile(file, &tile, parent);
            fclose(file);
            tiles[number] = tile;
        }
        free(parent);
    }

    long long objects = 0;
    int *before = allocate(count + 1, sizeof *before); /* The names that earlier tiles have taken. */
    for (int number = 0; number < count; number++)
        objects += tiles[number].objects, before[number + 1] = before[number] + tiles[number].names;
    int *parent = allocate(before[count] + 1, sizeof *parent);
    for (int name = 0; name <= before[count]; name++)
        parent[name] = name;
    for (int number = 0; number < count; number++) {
        int above = number - first.columns, left = number % first.columns ? number - 1 : -1;
        for (int side = TOP; side <= LEFT; side += LEFT - TOP) {
            int other = side == TOP ? above : left;
            for (int at = 0; other >= 0 && at < length_of(&tiles[number], side); at++) {
                int own = tiles[number].borders[side][at], facing = tiles[other].borders[side + 1][at];
                if (own && facing)
                    objects -= join(parent, before[number] + own, before[other] + facing);
            }
        }
    }
    printf("%lld\n", objects);
    return 0;
}
