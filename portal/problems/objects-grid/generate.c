/* generate KIND count | KIND fragment N | KIND answer: reads a seed on stdin, and prints how many tiles the image
 * has, one of them, or its number of objects. KIND is side-N for a timed image of N x N pixels, or a gate's name.
 *
 * A timed image is made of blocks, which don't line up with the tiles. A block is noise with a white wall on its
 * right and below it. Its plan says which walls have a door, and how many objects it has beside the one that
 * joins its doors. Whole objects are erased from the noise until that many are left. So the plans give the answer,
 * but nothing short of counting a block's objects gives its plan: the plans come from a cipher that the seed keys.
 */
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TILE = 4096, MAX_SIDE = 2000000 };
enum { CELL = 8, CELLS = 61, BLOCK_WIDTH = CELL * CELLS, BLOCK_HEIGHT = 250 }; /* A cell is 8 x 1 pixels. */
enum { FEWEST_OBJECTS = 128, MOST_OBJECTS = 383 };                             /* The noise has about 450. */

static int smaller(int a, int b) { return a < b ? a : b; }

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) {
        perror("generate");
        exit(1);
    }
    return memory;
}

static int find(int *parent, int at) {
    while (parent[at] != at)
        at = parent[at] = parent[parent[at]];
    return at;
}

/* Returns 1 if they were two objects. */
static int join(int *parent, int one, int other) {
    one = find(parent, one), other = find(parent, other);
    parent[one > other ? one : other] = smaller(one, other);
    return one != other;
}

/* Random numbers: ChaCha20 (RFC 8439). With a plain generator, the pixels would give away its state. */

enum purpose { SEED, PLAN, NOISE, GATE };

typedef struct {
    uint32_t counter, nonce[3], words[16];
    int left;
} Stream;

static uint32_t key[8];

static Stream stream(enum purpose purpose, int x, int y) { return (Stream){.nonce = {purpose, x, y}}; }

static inline void quarter_round(uint32_t *s, int a, int b, int c, int d) {
    s[a] += s[b], s[d] ^= s[a], s[d] = s[d] << 16 | s[d] >> 16;
    s[c] += s[d], s[b] ^= s[c], s[b] = s[b] << 12 | s[b] >> 20;
    s[a] += s[b], s[d] ^= s[a], s[d] = s[d] << 8 | s[d] >> 24;
    s[c] += s[d], s[b] ^= s[c], s[b] = s[b] << 7 | s[b] >> 25;
}

static void refill(Stream *from) {
    uint32_t start[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, s[16];
    memcpy(start + 4, key, sizeof key);
    start[12] = from->counter++;
    memcpy(start + 13, from->nonce, sizeof from->nonce);
    memcpy(s, start, sizeof s);
    for (int round = 0; round < 20; round += 2) {
        quarter_round(s, 0, 4, 8, 12), quarter_round(s, 1, 5, 9, 13);
        quarter_round(s, 2, 6, 10, 14), quarter_round(s, 3, 7, 11, 15);
        quarter_round(s, 0, 5, 10, 15), quarter_round(s, 1, 6, 11, 12);
        quarter_round(s, 2, 7, 8, 13), quarter_round(s, 3, 4, 9, 14);
    }
    for (int i = 0; i < 16; i++)
        from->words[i] = s[i] + start[i];
    from->left = 16;
}

static inline uint32_t word(Stream *from) {
    if (!from->left)
        refill(from);
    return from->words[16 - from->left--];
}

static inline uint64_t two_words(Stream *from) {
    uint64_t low = word(from);
    return low | (uint64_t)word(from) << 32;
}

static int between(Stream *from, int low, int high) {
    return low + (int)((uint64_t)word(from) * (high - low + 1) >> 32);
}

/* Each bit is 1 with probability 19/32. At that density, objects and holes come in every size. */
static uint64_t noise(Stream *from) {
    uint64_t bits = two_words(from);
    bits |= two_words(from);
    bits &= two_words(from);
    bits &= two_words(from);
    return bits | two_words(from);
}

/* Any text is a seed. Each byte gives a new key. White space is skipped, so a final newline changes nothing. */
static void read_seed(void) {
    for (int c; (c = getchar()) != EOF;) {
        if (!isspace(c)) {
            Stream next = stream(SEED, c, 0);
            refill(&next);
            memcpy(key, next.words, sizeof key);
        }
    }
}

/* Writing a tile. */

static int width, height, tile_width = TILE, tile_height = TILE;

static struct {
    int left, top, right, bottom;
    int written, start, end; /* In this row: what is coded, and a black run that may still grow. */
    unsigned char bytes[TILE + 2], *next;
} tile;

static int columns(void) { return (width + tile_width - 1) / tile_width; }
static int rows(void) { return (height + tile_height - 1) / tile_height; }

static void begin_tile(int number) {
    tile.left = number % columns() * tile_width, tile.right = smaller(tile.left + tile_width, width);
    tile.top = number / columns() * tile_height, tile.bottom = smaller(tile.top + tile_height, height);
    tile.written = tile.start = tile.end = tile.left, tile.next = tile.bytes;
    printf("%d %d %d %d\n", columns(), rows(), tile.right - tile.left, tile.bottom - tile.top);
}

static inline void code_up_to(int x) {
    int length = x - tile.written;
    for (; length >= 255; length -= 255)
        *tile.next++ = 255;
    *tile.next++ = (unsigned char)length;
    tile.written = x;
}

static inline void code_black_run(void) {
    if (tile.end > tile.start)
        code_up_to(tile.start), code_up_to(tile.end);
}

/* Takes a row's black runs from left to right, in the image's coordinates. */
static inline void add_run(int start, int end) {
    if (end <= tile.left || start >= tile.right)
        return;
    if (start > tile.end)
        code_black_run(), tile.start = start;
    tile.end = smaller(end, tile.right);
}

static void end_row(void) {
    code_black_run();
    if (tile.written < tile.right)
        code_up_to(tile.right);
    fwrite(tile.bytes, 1, tile.next - tile.bytes, stdout);
    tile.written = tile.start = tile.end = tile.left, tile.next = tile.bytes;
}

/* Timed images. What is left over beside and below the whole blocks is white. */

typedef struct {
    int objects, opens_right, opens_down, row, column; /* Its doors are in that row and that column. */
} Plan;

typedef struct {
    int first[BLOCK_HEIGHT + 1]; /* Of each row's runs. */
    struct {
        short start, end;
    } runs[BLOCK_HEIGHT * (CELLS + 1) / 2];
} Block;

/* Half of the doors are open, which gives objects of every size up to the image's. */
static Plan plan_of(int x, int y) {
    Plan plan = {0};
    if (x >= 0 && y >= 0) {
        Stream from = stream(PLAN, x, y);
        plan.objects = between(&from, FEWEST_OBJECTS, MOST_OBJECTS);
        plan.opens_right = between(&from, 0, 1);
        plan.opens_down = between(&from, 0, 1);
        plan.row = between(&from, 0, BLOCK_HEIGHT - 2);
        plan.column = between(&from, 0, CELLS - 2);
    }
    return plan;
}

static long long planted_answer(void) {
    int across = width / BLOCK_WIDTH, down = height / BLOCK_HEIGHT;
    int *parent = allocate((size_t)across * down, sizeof *parent);
    long long objects = 0;
    for (int at = 0; at < across * down; at++)
        parent[at] = at;
    for (int at = 0; at < across * down; at++) {
        Plan plan = plan_of(at % across, at / across);
        objects += plan.objects + 1;
        if (plan.opens_right && at % across + 1 < across)
            objects -= join(parent, at, at + 1);
        if (plan.opens_down && at / across + 1 < down)
            objects -= join(parent, at, at + across);
    }
    return objects;
}

static uint64_t first_cells(int count) { return ((uint64_t)1 << count) - 1; }

/* Noise, with a cross that leads to the block's own doors, and ways to it from its neighbours'. */
static void draw_cells(uint64_t *cells, Stream *from, Plan own, Plan left, Plan above) {
    uint64_t inside = first_cells(CELLS - 1), upright = (uint64_t)1 << own.column;
    for (int y = 0; y < BLOCK_HEIGHT - 1; y++)
        cells[y] = (noise(from) & inside) | upright;
    cells[BLOCK_HEIGHT - 1] = own.opens_down ? upright : 0;
    cells[own.row] = own.opens_right ? first_cells(CELLS) : inside;
    if (left.opens_right)
        cells[left.row] |= first_cells(own.column);
    for (int y = 0; above.opens_down && y < own.row; y++)
        cells[y] |= (uint64_t)1 << above.column;
}

static uint64_t run_starts(uint64_t cells) { return cells & ~(cells << 1); }

/* Which of its row's runs has the cell that is the lowest bit of `bits`. */
static int run_at(uint64_t cells, uint64_t bits) {
    return __builtin_popcountll(run_starts(cells) & (bits ^ (bits - 1))) - 1;
}

/* Numbers the runs in reading order, joins each object's under its first, and returns the number of objects. */
static int label(const uint64_t *cells, int *first, int *parent) {
    int joins = 0;
    first[0] = 0;
    for (int y = 0; y < BLOCK_HEIGHT; y++) {
        first[y + 1] = first[y] + __builtin_popcountll(run_starts(cells[y]));
        for (int run = first[y]; run < first[y + 1]; run++)
            parent[run] = run;
        for (uint64_t bits = y ? run_starts(cells[y] & cells[y - 1]) : 0; bits; bits &= bits - 1)
            joins += join(parent, first[y - 1] + run_at(cells[y - 1], bits), first[y] + run_at(cells[y], bits));
    }
    return first[BLOCK_HEIGHT] - joins;
}

static void draw_block(Block *block, int x, int y) {
    static int first[BLOCK_HEIGHT + 1], parent[sizeof block->runs / sizeof *block->runs];
    static char is_kept[sizeof block->runs / sizeof *block->runs];
    uint64_t cells[BLOCK_HEIGHT];
    Stream from = stream(NOISE, x, y);
    Plan plan = plan_of(x, y);
    int undecided, wanted = plan.objects, count = 0;
    do {
        draw_cells(cells, &from, plan, plan_of(x - 1, y), plan_of(x, y - 1));
        undecided = label(cells, first, parent) - 1;
    } while (undecided < wanted);
    int cross = find(parent, first[plan.row]);
    for (int row = 0, run = 0; row < BLOCK_HEIGHT; row++) {
        block->first[row] = count;
        uint64_t starts = run_starts(cells[row]), ends = cells[row] << 1 & ~cells[row];
        uint64_t trims[2] = {two_words(&from), 0};
        trims[1] = two_words(&from);
        for (; starts; starts &= starts - 1, ends &= ends - 1, trims[0] >>= 2, trims[1] >>= 2, run++) {
            if (parent[run] != run || run == cross)
                is_kept[run] = run == cross || is_kept[parent[run]];
            else
                wanted -= is_kept[run] = between(&from, 1, undecided--) <= wanted;
            /* Ragged ends. The middle of each cell stays black, so no contact is lost. */
            int start = __builtin_ctzll(starts), end = __builtin_ctzll(ends);
            block->runs[count].start = CELL * start + (start > 0 ? trims[0] & 3 : 0);
            block->runs[count].end = CELL * end - (end < CELLS ? trims[1] & 3 : 0);
            count += is_kept[run];
        }
    }
    block->first[BLOCK_HEIGHT] = count;
}

static void write_planted_tile(void) {
    static Block blocks[TILE / BLOCK_WIDTH + 2];
    int first = tile.left / BLOCK_WIDTH, last = smaller((tile.right - 1) / BLOCK_WIDTH, width / BLOCK_WIDTH - 1);
    for (int y = tile.top; y < tile.bottom; y++) {
        int row = y % BLOCK_HEIGHT;
        for (int x = first; x <= last && y / BLOCK_HEIGHT < height / BLOCK_HEIGHT; x++) {
            Block *block = &blocks[x - first];
            if (row == 0 || y == tile.top)
                draw_block(block, x, y / BLOCK_HEIGHT);
            for (int run = block->first[row]; run < block->first[row + 1]; run++)
                add_run(x * BLOCK_WIDTH + block->runs[run].start, x * BLOCK_WIDTH + block->runs[run].end);
        }
        end_row();
    }
}

/* The sample and the gates, which are small enough to be drawn whole and counted. */

static char *pixels;

static void blank(int image_width, int image_height, int across, int down) {
    width = image_width, height = image_height, tile_width = across, tile_height = down;
    pixels = allocate((size_t)width * height, 1);
}

static void fill_with_noise(Stream *from) {
    for (int at = 0; at < width * height; at++)
        pixels[at] = noise(from) & 1;
}

static void sample(Stream *from) {
    blank(40, 12, 24, 8);
    fill_with_noise(from);
}

static void empty(Stream *from) { blank(between(from, 256, 600), 20, TILE, TILE); }

static void full(Stream *from) {
    blank(3 * 255, between(from, 21, 40), 2 * 255, 20);
    memset(pixels, 1, (size_t)width * height);
}

static void diagonal(Stream *from) {
    blank(TILE + between(from, 2, 200), 9, TILE, 5);
    for (int at = 0; at < width * height; at++)
        pixels[at] = (at % width + at / width) % 2;
}

static void spiral(Stream *from) {
    int side = between(from, 260, 380), x = 0, y = 0, dx = 1, dy = 0;
    blank(side, side, 128, 128);
    pixels[0] = 1;
    for (int leg = 0, length = side - 1; length > 0; leg++) {
        for (int step = 0; step < length; step++)
            pixels[(y += dy) * width + (x += dx)] = 1;
        int turned = -dy;
        dy = dx, dx = turned;
        if (leg > 0 && leg % 2 == 0)
            length -= 2;
    }
}

static void slivers(Stream *from) {
    int across = between(from, 60, 120), down = between(from, 60, 120);
    blank(2 * across + 1, 2 * down + 1, across, down);
    fill_with_noise(from);
}

static long long counted_answer(void) {
    int *parent = allocate((size_t)width * height, sizeof *parent), objects = 0;
    for (int at = 0; at < width * height; at++) {
        parent[at] = at;
        objects += pixels[at];
        if (pixels[at] && at % width && pixels[at - 1])
            objects -= join(parent, at, at - 1);
        if (pixels[at] && at >= width && pixels[at - width])
            objects -= join(parent, at, at - width);
    }
    return objects;
}

static void write_drawn_tile(void) {
    for (int y = tile.top; y < tile.bottom; y++) {
        for (int x = tile.left; x < tile.right; x++)
            if (pixels[y * width + x])
                add_run(x, x + 1);
        end_row();
    }
}

static const struct {
    const char *name;
    void (*draw)(Stream *);
} gates[] = {
    {"sample", sample},     {"empty", empty},   {"full", full},
    {"diagonal", diagonal}, {"spiral", spiral}, {"slivers", slivers},
};

/* Returns -1 unless the text is a whole number up to `most`. */
static int number(const char *text, int most) {
    char *end;
    long value = strtol(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && value <= most ? (int)value : -1;
}

static void choose_image(const char *kind) {
    Stream from = stream(GATE, 0, 0);
    for (size_t i = 0; i < sizeof gates / sizeof *gates; i++)
        if (strcmp(kind, gates[i].name) == 0)
            gates[i].draw(&from);
    if (strncmp(kind, "side-", 5) == 0)
        width = height = number(kind + 5, MAX_SIDE);
    if (!pixels && width < BLOCK_WIDTH) {
        fprintf(stderr, "generate: %s is neither a gate nor one of side-%d to side-%d\n", kind, BLOCK_WIDTH, MAX_SIDE);
        exit(2);
    }
}

int main(int argc, char **argv) {
    int wants_count = argc == 3 && strcmp(argv[2], "count") == 0;
    int wants_answer = argc == 3 && strcmp(argv[2], "answer") == 0;
    if (!wants_count && !wants_answer && !(argc == 4 && strcmp(argv[2], "fragment") == 0)) {
        fputs("usage: generate KIND count | KIND fragment N | KIND answer, with a seed on standard input\n", stderr);
        return 2;
    }
    read_seed();
    choose_image(argv[1]);
    int count = columns() * rows();
    if (wants_count) {
        printf("%d\n", count);
    } else if (wants_answer) {
        printf("%lld\n", pixels ? counted_answer() : planted_answer());
    } else if (number(argv[3], count - 1) >= 0) {
        setvbuf(stdout, allocate(1 << 16, 1), _IOFBF, 1 << 16);
        begin_tile(number(argv[3], count - 1));
        pixels ? write_drawn_tile() : write_planted_tile();
    } else {
        fprintf(stderr, "generate: the fragments of %s are 0 to %d\n", argv[1], count - 1);
        return 2;
    }
    return fflush(stdout) != 0 || ferror(stdout);
}
