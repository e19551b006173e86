/* Each rank counts the objects in a band of rows. Rank 0 then joins those that cross the bands' edges. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *parent;

static int find(int label) {
    while (parent[label] != label)
        label = parent[label] = parent[parent[label]];
    return label;
}

/* Returns 1 if they were two objects. */
static int join(int one, int other) {
    one = find(one), other = find(other);
    parent[one] = other;
    return one != other;
}

static void require(int condition) {
    if (!condition)
        exit(1);
}

static int setting(const char *name, int otherwise) {
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

static struct sockaddr_in first_peer(void) {
    struct sockaddr_in peer = {.sin_family = AF_INET};
    char address[16];
    int port;
    require(sscanf(getenv("GRIDCHALLENGE_PEERS"), "%15[^:]:%d", address, &port) == 2);
    require(inet_pton(AF_INET, address, &peer.sin_addr) == 1);
    peer.sin_port = htons(port);
    return peer;
}

/* Counts `rows` rows, and leaves the first and the last one's labels, 0 for white, in `edges`. */
static int count_band(FILE *file, int width, int rows, int *edges) {
    size_t stride = (width + 7) / 8;
    unsigned char *row = malloc(stride);
    int *labels = edges + width, last_label = 0, objects = 0;
    for (int y = 0; y < rows; y++) {
        require(row && fread(row, 1, stride, file) == stride);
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
            } else if (left) {
                objects -= join(left, up);
            }
        }
        if (y == 0)
            memcpy(edges, labels, width * sizeof *edges);
    }
    /* An object is renamed after its first place in `edges`, so that labels stay small. */
    int *names = calloc(last_label + 1, sizeof *names);
    require(names != NULL);
    for (int at = 0; at < 2 * width; at++)
        if (edges[at]) {
            int root = find(edges[at]);
            edges[at] = names[root] = names[root] ? names[root] : at + 1;
        }
    return objects;
}

int main(int argc, char **argv) {
    int rank = setting("GRIDCHALLENGE_RANK", 0), size = setting("GRIDCHALLENGE_SIZE", 1), width, height;
    int link = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in leader = {0};
    if (size > 1)
        leader = first_peer();
    if (size > 1 && rank == 0)
        require(!bind(link, (struct sockaddr *)&leader, sizeof leader) && !listen(link, size));

    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    require(file && fscanf(file, "P4 %d %d", &width, &height) == 2 && fgetc(file) != EOF);
    int share = (height + size - 1) / size, first = rank * share;
    int rows = first >= height ? 0 : height - first < share ? height - first : share;
    require(!fseek(file, (long)first * ((width + 7) / 8), SEEK_CUR));

    /* A band is told as its rank, its count and its two edges. */
    size_t length = 2 + 2 * width;
    int *bands = calloc((size + 1) * length, sizeof *bands), *own = bands + rank * length;
    parent = malloc(((size_t)width * share / 2 + size * length + 2) * sizeof *parent);
    require(bands && parent);
    own[0] = rank;
    own[1] = count_band(file, width, rows, own + 2);

    if (rank > 0) {
        while (connect(link, (struct sockaddr *)&leader, sizeof leader)) {
            close(link);
            usleep(1000);
            link = socket(AF_INET, SOCK_STREAM, 0);
        }
        for (size_t at = 0; at < length; at++)
            own[at] = htonl(own[at]);
        FILE *out = fdopen(link, "wb");
        return !out || fwrite(own, sizeof *own, length, out) != length || fclose(out);
    }
    for (int heard = 1; heard < size; heard++) {
        int *band = bands + size * length;
        FILE *in = fdopen(accept(link, NULL, NULL), "rb");
        require(in && fread(band, sizeof *band, length, in) == length && !fclose(in));
        for (size_t at = 0; at < length; at++)
            band[at] = ntohl(band[at]);
        require(band[0] > 0 && band[0] < size);
        memcpy(bands + band[0] * length, band, length * sizeof *band);
    }

    int objects = own[1];
    for (size_t label = 0; label < size * length; label++)
        parent[label] = label;
    for (int band = 1; band < size; band++) {
        int *below = bands + band * length + 2, *above = below - length + width;
        objects += below[-1];
        for (int x = 0; x < width; x++)
            if (above[x] && below[x])
                objects -= join((band - 1) * length + above[x], band * length + below[x]);
    }
    printf("%d\n", objects);
    return 0;
}
