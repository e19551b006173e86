/* One thread reads a line at a time, parses it by hand, and finds its station in a hash table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 1 << 15 };
typedef struct {
    char name[33];
    long lowest, highest, total, count;
} Station;
static Station table[SLOTS];

static int by_name(const void *a, const void *b) { return strcmp(a, b); }

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file)
        return 1;
    for (char line[64]; fgets(line, sizeof line, file);) {
        char *at = line;
        unsigned slot = 0;
        for (; *at != ';'; at++)
            slot = 31 * slot + *at;
        *at++ = '\0';
        long sign = *at == '-' ? -1 : 1, tenths = 0;
        for (; *at; at++)
            if (*at >= '0')
                tenths = 10 * tenths + sign * (*at - '0');

        while (table[slot % SLOTS].count && strcmp(table[slot % SLOTS].name, line))
            slot++;
        Station *s = &table[slot % SLOTS];
        if (!s->count)
            strcpy(s->name, line), s->lowest = s->highest = tenths;
        s->lowest = tenths < s->lowest ? tenths : s->lowest;
        s->highest = tenths > s->highest ? tenths : s->highest;
        s->total += tenths, s->count++;
    }
    qsort(table, SLOTS, sizeof *table, by_name);
    for (Station *s = table; s < table + SLOTS; s++)
        if (s->count) {
            /* C's division rounds towards zero, so the mean is made positive for it. */
            long mean = (2 * s->total + 2001 * s->count) / (2 * s->count) - 1000;
            printf("%s %.1f %.1f %.1f\n", s->name, s->lowest / 10.0, mean / 10.0, s->highest / 10.0);
        }
    return 0;
}
