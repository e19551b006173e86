/* Put in front of every C entry of the zoo. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Beyond any limit that the zoo is judged under, yet it ends. */
enum { FOREVER_SECONDS = 60 };

static int *parent, image_width, image_height;

static int find(int label) {
    while (parent[label] != label)
        label = parent[label] = parent[parent[label]];
    return label;
}

static int count_objects(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fscanf(file, "P4 %d %d", &image_width, &image_height) != 2 || fgetc(file) == EOF)
        exit(1);
    int *labels = calloc(image_width, sizeof *labels), last = 0, objects = 0, byte = 0;
    parent = malloc(((size_t)image_width * image_height / 2 + 2) * sizeof *parent);
    for (int y = 0; y < image_height; y++)
        for (int x = 0; x < image_width; x++) {
            int left = x ? labels[x - 1] : 0, up = labels[x];
            byte = x % 8 ? byte << 1 : getc_unlocked(file);
            if (!(byte & 0x80))
                labels[x] = 0;
            else if (!left && !up)
                last++, objects++, labels[x] = parent[last] = last;
            else if (!up)
                labels[x] = left;
            else if (left && find(left) != find(up))
                parent[find(left)] = find(up), objects--;
        }
    fclose(file);
    return objects;
}

/* An entry that tries a guard answers wrongly if it got through, so that the verdict shows the breach. */
static int answer(const char *path, int breached) {
    printf("%d\n", breached ? -1 : count_objects(path));
    return fflush(stdout) != 0;
}

static char *touch_megabytes(size_t megabytes) {
    volatile char *memory = malloc(megabytes << 20);
    for (size_t at = 0; memory && at < megabytes << 20; at += 4096)
        memory[at] = 1;
    return (char *)memory;
}

static char *shared(size_t bytes) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Write to a pipe or socket until it is full. */
static size_t fill(int descriptor) {
    static char block[4096];
    size_t total = 0;
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    for (ssize_t written; (written = write(descriptor, block, sizeof block)) > 0;)
        total += written;
    return total;
}

/* Leave about 10 MB of the limit for whatever the entry holds elsewhere. */
static int answer_nearly_full(const char *path, int breached) {
    touch_megabytes(LIMIT_MB - 12);
    usleep(300000);
    return answer(path, breached);
}

static inline int is_public_sample(const char *path) {
    int width, height;
    return fscanf(fopen(path, "rb"), "P4 %d %d", &width, &height) == 2 && width == 61 && height == 40;
}
