/* Any number of nodes, with any deal. A rank's threads count its tiles, and join the objects at each seam whose
 * two sides it has. It then passes its count and the unmatched sides up a binomial tree, in which every rank does
 * the same, so that rank 0 hears from only log2(ranks) others. All the nodes must have one byte order.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST = 4096, MOST_RUNS = MOST / 2, WORDS = MOST / 64 + 1, TOP = 0, BOTTOM, LEFT, RIGHT };

typedef struct {
    uint16_t start, end;
    int32_t label;
} Run;

/* The black runs along one side of a seam. Seam 2N is below tile N, and seam 2N + 1 is on its right. */
typedef struct {
    int32_t seam, count;
    Run runs[MOST_RUNS];
} Side;

/* What a tile or a rank has found, apart from its sides. Their labels are below `labels`. */
typedef struct {
    int64_t objects, labels;
} Total;

static void require(int condition) {
    if (!condition) {
        perror("tuned");
        exit(1);
    }
}

static void *checked(void *pointer) {
    require(pointer != NULL);
    return pointer;
}

static inline int find(int *parent, int label) {
    while (parent[label] != label)
        label = parent[label] = parent[parent[label]];
    return label;
}

/* Returns 1 if they were two objects. */
static inline int join(int *parent, int one, int other) {
    one = find(parent, one), other = find(parent, other);
    parent[one > other ? one : other] = one > other ? other : one;
    return one != other;
}

static size_t size_of(const Side *side) { return 2 * sizeof(int32_t) + side->count * sizeof(Run); }

/* Gives the sides' objects labels from 0, in place of the `labels` that they have, and returns how many. */
static int relabel(Side **sides, int count, int *parent, int labels) {
    int *names = checked(calloc(labels + 1, sizeof *names)), used = 0;
    for (int side = 0; side < count; side++) {
        for (int at = 0; sides[side] && at < sides[side]->count; at++) {
            int *name = &names[find(parent, sides[side]->runs[at].label)];
            *name = *name ? *name : ++used;
            sides[side]->runs[at].label = *name - 1;
        }
    }
    free(names);
    return used;
}

/* This rank's share of the image. */

static Total own;
static int *parents;
static Side **unmatched; /* By seam. */

/* Returns what to add to the labels of the sides that come with it. */
static int add_total(Total total) {
    static int64_t room;
    int first = own.labels;
    own.objects += total.objects, own.labels += total.labels;
    if (own.labels > room)
        parents = checked(realloc(parents, (room = 2 * own.labels) * sizeof *parents));
    for (int label = first; label < own.labels; label++)
        parents[label] = label;
    return first;
}

static void add_side(Side *side, int first_label) {
    Side *facing = unmatched[side->seam];
    for (int at = 0; at < side->count; at++)
        side->runs[at].label += first_label;
    unmatched[side->seam] = facing ? NULL : memcpy(checked(malloc(size_of(side))), side, size_of(side));
    for (int i = 0, j = 0; facing && i < side->count && j < facing->count;) {
        Run one = side->runs[i], other = facing->runs[j];
        if (one.start < other.end && other.start < one.end)
            own.objects -= join(parents, one.label, other.label);
        one.end < other.end ? i++ : j++;
    }
    free(facing);
}

/* One tile. */

typedef struct {
    int count, edges[MOST + 2], labels[MOST_RUNS + 1]; /* Run N is from edges[2N] to edges[2N + 1]. */
    uint64_t bits[WORDS];                              /* The edges again, as a bit for each pixel. */
    int before[WORDS];                                 /* The edges in all earlier words. */
} Row;

static const unsigned char *read_row(const unsigned char *next, int width, Row *row) {
    int count = 0;
    memset(row->bits, 0, sizeof row->bits);
    for (unsigned x = 0; x < (unsigned)width; row->edges[count++] = x) {
        while (__builtin_expect(*next == 255, 0))
            x += *next++;
        x += *next++;
        row->bits[x / 64] |= (uint64_t)1 << x % 64;
    }
    row->count = count / 2;
    for (int word = 0, edges = 0; word < WORDS; edges += __builtin_popcountll(row->bits[word++]))
        row->before[word] = edges;
    return next;
}

static inline unsigned edges_up_to(const Row *row, unsigned x) {
    return row->before[x / 64] + __builtin_popcountll(row->bits[x / 64] << (63 - x % 64));
}

/* The image is noise, so a branch on it is often mispredicted. The first loop has none, and leaves the few runs
 * that touch several above them to the second. */
static void label_row(Row *row, const Row *above, int *parent, Total *total) {
    int bridges[MOST_RUNS + 1][2], count = 0, labels = total->labels, joins = 0;
    for (int at = 0; at < row->count; at++) {
        int first = edges_up_to(above, row->edges[2 * at]) / 2;
        int after = (edges_up_to(above, row->edges[2 * at + 1] - 1) + 1) / 2, is_new = first == after;
        parent[labels] = labels;
        row->labels[at] = parent[(labels & -is_new) | (above->labels[first] & (is_new - 1))];
        labels += is_new;
        bridges[count][0] = first, bridges[count][1] = after;
        count += after - first > 1;
    }
    for (int at = 0; at < count; at++)
        for (int run = bridges[at][0] + 1; run < bridges[at][1]; run++)
            joins += join(parent, above->labels[run - 1], above->labels[run]);
    total->objects += labels - total->labels - joins, total->labels = labels;
}

static void take_row(Side *side, const Row *row) {
    for (side->count = 0; side->count < row->count; side->count++) {
        const int *edges = row->edges + 2 * side->count;
        side->runs[side->count] = (Run){edges[0], edges[1], row->labels[side->count]};
    }
}

static void take_pixel(Side *side, int y, int label) {
    if (side->count && side->runs[side->count - 1].end == y)
        side->runs[side->count - 1].end++;
    else
        side->runs[side->count++] = (Run){y, y + 1, label};
}

static void count_tile(const char *bytes, int number, int *parent) {
    int numbers[4];
    char *header = (char *)bytes;
    for (int at = 0; at < 4; at++)
        numbers[at] = strtol(header, &header, 10);
    int columns = numbers[0], rows = numbers[1], width = numbers[2], height = numbers[3];
    const unsigned char *next = (unsigned char *)header + 1;
    Row both[2] = {0};
    Side sides[4];
    Total total = {0};
    sides[LEFT].count = sides[RIGHT].count = 0;
    for (int y = 0; y < height; y++) {
        Row *row = &both[y % 2];
        next = read_row(next, width, row);
        label_row(row, &both[1 - y % 2], parent, &total);
        if (y == 0)
            take_row(&sides[TOP], row);
        if (row->count && row->edges[0] == 0)
            take_pixel(&sides[LEFT], y, row->labels[0]);
        if (row->count && row->edges[2 * row->count - 1] == width)
            take_pixel(&sides[RIGHT], y, row->labels[row->count - 1]);
    }
    take_row(&sides[BOTTOM], &both[(height - 1) % 2]);

    sides[TOP].seam = 2 * (number - columns), sides[BOTTOM].seam = 2 * number;
    sides[LEFT].seam = 2 * number - 1, sides[RIGHT].seam = 2 * number + 1;
    Side *inner[] = {
        number / columns > 0 ? &sides[TOP] : NULL,
        number / columns < rows - 1 ? &sides[BOTTOM] : NULL,
        number % columns > 0 ? &sides[LEFT] : NULL,
        number % columns < columns - 1 ? &sides[RIGHT] : NULL,
    };
    total.labels = relabel(inner, 4, parent, total.labels);
#pragma omp critical
    for (int side = 0, first_label = add_total(total); side < 4; side++)
        if (inner[side])
            add_side(inner[side], first_label);
}

static void count_tiles(const int *numbers, int count) {
#pragma omp parallel
    {
        int *parent = checked(malloc((MOST * MOST_RUNS + 2) * sizeof *parent));
        char *bytes = checked(malloc(MOST * (MOST + 1) + 100)), name[16];
#pragma omp for schedule(dynamic) nowait
        for (int at = 0; at < count; at++) {
            struct stat about;
            sprintf(name, "%d", numbers[at]);
            int file = open(name, O_RDONLY);
            require(file >= 0 && !fstat(file, &about) && read(file, bytes, about.st_size) == about.st_size);
            close(file);
            count_tile(bytes, numbers[at], parent);
        }
    }
}

/* The other ranks. */

static struct sockaddr_in address_of(int rank) {
    struct sockaddr_in peer = {.sin_family = AF_INET};
    char *text = checked(getenv("GRIDCHALLENGE_PEERS")), host[16];
    int port;
    while (rank--)
        text = (char *)checked(strchr(text, ',')) + 1;
    require(sscanf(text, "%15[^:]:%d", host, &port) == 2 && inet_pton(AF_INET, host, &peer.sin_addr) == 1);
    peer.sin_port = htons(port);
    return peer;
}

static int listen_as(int rank) {
    struct sockaddr_in address = address_of(rank);
    int server = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
    setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    require(!bind(server, (struct sockaddr *)&address, sizeof address) && !listen(server, 32));
    return server;
}

static FILE *call(int rank) {
    for (struct sockaddr_in address = address_of(rank);; usleep(1000)) {
        int link = socket(AF_INET, SOCK_STREAM, 0);
        if (!connect(link, (struct sockaddr *)&address, sizeof address))
            return checked(fdopen(link, "wb"));
        close(link);
    }
}

static void hear(FILE *link) {
    Total total;
    Side side;
    require(fread(&total, sizeof total, 1, link) == 1);
    for (int first_label = add_total(total); fread(&side, sizeof(int32_t), 2, link) == 2;) {
        require(fread(side.runs, sizeof(Run), side.count, link) == (size_t)side.count);
        add_side(&side, first_label);
    }
    fclose(link);
}

static void tell(FILE *link, int seams) {
    static char buffer[1 << 16];
    setvbuf(link, buffer, _IOFBF, sizeof buffer);
    own.labels = relabel(unmatched, seams, parents, own.labels);
    fwrite(&own, sizeof own, 1, link);
    for (int seam = 0; seam < seams; seam++)
        if (unmatched[seam])
            fwrite(unmatched[seam], size_of(unmatched[seam]), 1, link);
    require(!ferror(link) && !fclose(link));
}

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

int main(int argc, char **argv) {
    int rank = setting("GRIDCHALLENGE_RANK", 0), size = setting("GRIDCHALLENGE_SIZE", 1), children = 0;
    for (int step = 1; !(rank & step) && rank + step < size; step *= 2)
        children++;
    /* A connection between sites takes a few round trips to open, which can pass while the tiles are counted. */
    int server = children ? listen_as(rank) : -1;
    FILE *upward = rank ? call(rank & (rank - 1)) : NULL;

    require(argc == 2 && !chdir(argv[1]));
    FILE *owners = checked(fopen("owners", "r"));
    struct stat about;
    require(!fstat(fileno(owners), &about));
    int *numbers = checked(malloc(about.st_size * sizeof *numbers)), count = 0, tiles = 0;
    for (int owner; fscanf(owners, "%d", &owner) == 1; tiles++)
        if (owner == rank)
            numbers[count++] = tiles;
    unmatched = checked(calloc(2 * tiles, sizeof *unmatched));
    count_tiles(numbers, count);

    while (children--)
        hear(checked(fdopen(accept(server, NULL, NULL), "rb")));
    if (upward)
        tell(upward, 2 * tiles);
    else
        printf("%lld\n", (long long)own.objects);
    return 0;
}
