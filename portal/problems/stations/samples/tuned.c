/* Maps the file and gives each thread a piece and a table of its own. Names are scanned, hashed and compared
   eight bytes at a time, which assumes a little-endian CPU. */
#include <fcntl.h>
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BITS = 14, SLOTS = 1 << BITS, WORDS = 5, ROW = 64 };
typedef struct {
    uint64_t name[WORDS]; /* Padded with zeros. */
    int lowest, highest;
    long total, count;
} Station;

static inline void add(Station *table, const uint64_t *name, int words, int low, int high, long total,
                       long count) {
    uint64_t hash = 0;
    for (int i = 0; i < words; i++)
        hash = (hash ^ name[i]) * 0x9e3779b97f4a7c15;
    for (unsigned slot = hash >> (64 - BITS);; slot = (slot + 1) % SLOTS) {
        Station *s = &table[slot];
        if (!s->count)
            memcpy(s->name, name, 8 * words), s->lowest = low, s->highest = high;
        uint64_t difference = 0;
        for (int i = 0; i < words; i++)
            difference |= s->name[i] ^ name[i];
        if (!difference) {
            s->lowest = low < s->lowest ? low : s->lowest;
            s->highest = high > s->highest ? high : s->highest;
            s->total += total, s->count += count;
            return;
        }
    }
}

/* Adds the rows that start before `end`. It may read ROW bytes past it. */
static void scan(Station *table, const char *at, const char *end) {
    while (at < end) {
        uint64_t name[WORDS], found;
        int words = 0;
        do { /* Of the bytes in a name and the semicolon, only the semicolon lacks the bit 0x40. */
            memcpy(&name[words], at + 8 * words, 8);
            found = ~name[words++] & 0x4040404040404040;
        } while (!found);
        int rest = __builtin_ctzll(found) / 8;
        name[words - 1] &= (1ULL << 8 * rest) - 1;
        at += 8 * (words - 1) + rest + 1;

        int is_negative = *at == '-';
        at += is_negative;
        int has_tens = at[1] != '.', tenths = has_tens * 100 * (at[0] - '0');
        at += has_tens;
        tenths = (tenths + 10 * (at[0] - '0') + at[2] - '0') * (1 - 2 * is_negative);
        at += 4;
        add(table, name, words, tenths, tenths, tenths, 1);
    }
}

static int by_name(const void *a, const void *b) { return strcmp(a, b); }

int main(int argc, char **argv) {
    static Station all[SLOTS];
    int file = open(argv[1], O_RDONLY), used = 0;
    long size = lseek(file, 0, SEEK_END), body = size > ROW ? size - ROW : 0;
    const char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (text == MAP_FAILED)
        return 1;
    /* The last rows are read from a copy, since nothing may be read past the file's end. */
    char tail[3 * ROW] = {0};
    while (body && text[body - 1] != '\n')
        body--;
    memcpy(tail, text + body, size - body);

#pragma omp parallel
    {
        Station *table = calloc(SLOTS, sizeof *table);
        long thread = omp_get_thread_num(), threads = omp_get_num_threads(), from = body * thread / threads;
        while (from && text[from - 1] != '\n')
            from++;
        scan(table, text + from, text + body * (thread + 1) / threads);
        if (thread == 0)
            scan(table, tail, tail + size - body);
#pragma omp critical
        for (Station *s = table; s < table + SLOTS; s++)
            if (s->count)
                add(all, s->name, WORDS, s->lowest, s->highest, s->total, s->count);
        free(table);
    }

    for (Station *s = all; s < all + SLOTS; s++)
        if (s->count)
            all[used++] = *s;
    qsort(all, used, sizeof *all, by_name);
    for (Station *s = all; s < all + used; s++)
        printf("%s %.1f %.1f %.1f\n", (char *)s->name, s->lowest / 10.0,
               floor((double)s->total / s->count + 0.5) / 10, s->highest / 10.0);
    return 0;
}
