/* generate KIND: reads a seed on stdin and writes a binary PBM image to stdout. */
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKED_SIDE = 7168 };

static uint64_t state[4];
static int width, height;
static size_t stride;
static unsigned char *raster;

static uint64_t rotate(uint64_t x, int bits) { return x << bits | x >> (64 - bits); }

/* Blackman and Vigna's xoshiro256**. */
static uint64_t random_bits(void) {
    uint64_t result = rotate(state[1] * 5, 7) * 9, shifted = state[1] << 17;
    state[2] ^= state[0];
    state[3] ^= state[1];
    state[1] ^= state[2];
    state[0] ^= state[3];
    state[2] ^= shifted;
    state[3] = rotate(state[3], 45);
    return result;
}

/* Any text is a seed. White space is skipped, so that a final newline changes nothing. */
static void read_seed(void) {
    for (int i = 0; i < 4; i++)
        state[i] = 0x9e3779b97f4a7c15 * (i + 1);
    for (int c; (c = getchar()) != EOF;) {
        if (!isspace(c)) {
            state[0] = (state[0] ^ (uint64_t)c) * 0xbf58476d1ce4e5b9;
            random_bits();
        }
    }
    for (int i = 0; i < 64; i++) /* Lets seeds that differ in one bit drift apart. */
        random_bits();
}

static int between(int low, int high) { return low + (int)(random_bits() % (uint64_t)(high - low + 1)); }
static int smaller(int a, int b) { return a < b ? a : b; }
static void paint(int x, int y) { raster[y * stride + x / 8] |= 0x80 >> x % 8; }

static void blank(int columns, int rows) {
    width = columns;
    height = rows;
    stride = (width + 7) / 8;
    raster = calloc(stride * height + 8, 1);
    if (!raster) {
        perror("generate");
        exit(1);
    }
}

static void blank_of_any_size(void) {
    int columns = between(130, 400);
    blank(columns, between(130, 400));
}

/* Each pixel is black with probability 19/32, at the square lattice's percolation threshold. There, objects
 * and holes come in every size, so no count of local patterns gives the answer. Padding bits get noise too. */
static void noise(int columns, int rows) {
    blank(columns, rows);
    for (size_t at = 0; at < stride * height; at += 8) {
        uint64_t bits = random_bits();
        bits |= random_bits();
        bits &= random_bits();
        bits &= random_bits();
        bits |= random_bits();
        for (int i = 0; i < 8; i++)
            raster[at + i] = (unsigned char)(bits >> 8 * i);
    }
}

static void ranked(void) { noise(RANKED_SIDE, RANKED_SIDE); }
static void sample(void) { noise(61, 40); }
static void column(void) { noise(1, between(2000, 4000)); }
static void row(void) { noise(between(RANKED_SIDE - 200, RANKED_SIDE), 1); }

static void padding(void) {
    int bytes = between(17, 50), columns = 8 * bytes + between(1, 6);
    noise(columns, between(130, 400));
    /* A reader that skips white space after the header would otherwise fail only now and then. */
    raster[0] = '\n';
    raster[1] = ' ';
}

static void full(void) {
    blank_of_any_size();
    memset(raster, 0xff, stride * height);
}

static void diagonal(void) {
    blank_of_any_size();
    for (int y = 0; y < height; y++)
        for (int x = y % 2; x < width; x += 2)
            paint(x, y);
}

static void rings(void) {
    blank_of_any_size();
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            if (smaller(smaller(x, width - 1 - x), smaller(y, height - 1 - y)) % 2 == 0)
                paint(x, y);
}

static void spiral(void) {
    int side = between(500, 700), x = 0, y = 0, dx = 1, dy = 0;
    blank(side, side);
    paint(x, y);
    for (int leg = 0, length = side - 1; length > 0; leg++) {
        for (int step = 0; step < length; step++)
            paint(x += dx, y += dy);
        int turned = -dy;
        dy = dx;
        dx = turned;
        if (leg > 0 && leg % 2 == 0)
            length -= 2;
    }
}

static const struct {
    const char *name;
    void (*draw)(void);
} kinds[] = {
    {"ranked", ranked}, {"sample", sample}, {"empty", blank_of_any_size}, {"full", full},
    {"diagonal", diagonal}, {"spiral", spiral}, {"rings", rings}, {"padding", padding},
    {"column", column}, {"row", row},
};

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: generate KIND, with a seed on standard input\n", stderr);
        return 2;
    }
    read_seed();
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(argv[1], kinds[i].name) == 0) {
            kinds[i].draw();
            printf("P4\n%d %d\n", width, height);
            return fwrite(raster, stride, height, stdout) != (size_t)height || fflush(stdout) != 0;
        }
    }
    fprintf(stderr, "generate: no kind of image is called %s\n", argv[1]);
    return 2;
}
