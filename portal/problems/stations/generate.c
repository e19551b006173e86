/* generate KIND: reads a seed on stdin and writes readings to stdout. It uses only integers, and draws one
   random number in each statement, so every machine and compiler gives the same bytes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STATIONS = 10000, LONGEST_NAME = 32, HOTTEST = 999 };
static const struct {
    const char *name;
    long rows;
    int stations, spread, prefix; /* Tenths of a degree around a station's mean; bytes that all names share. */
} KINDS[] = {
    {"sample", 12, 4, 150, 0},
    {"one", 1, 1, 150, 0},
    {"edges", 3000, 300, 1500, LONGEST_NAME - 4},
    {"many", 100000, MOST_STATIONS, 5, 0},
    {"ten-million", 10000000, 400, 150, 0},
    {"billion", 1000000000, 400, 150, 0},
};
static char names[MOST_STATIONS][LONGEST_NAME + 1];
static int means[MOST_STATIONS];
static uint64_t state;

/* A number from 0 to limit - 1, by SplitMix64. */
static int below(int limit) {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits >> 32) * limit >> 32;
}

/* Two stations may get the same name, and are then one station. */
static void invent(char *name, int prefix) {
    int length = prefix ? prefix + below(LONGEST_NAME - prefix + 1) : 1 + below(16);
    for (int i = 0; i < length; i++)
        name[i] = i < prefix ? 'x' : i % 2 ? "aeiou"[below(5)] : "bdfghklmnprstvz"[below(15)];
    name[0] += 'A' - 'a';
}

int main(int argc, char **argv) {
    int kind = sizeof KINDS / sizeof *KINDS - 1;
    while (kind >= 0 && (argc != 2 || strcmp(argv[1], KINDS[kind].name)))
        kind--;
    if (kind < 0) {
        fputs("usage: generate sample|one|edges|many|ten-million|billion < SEED\n", stderr);
        return 1;
    }
    for (int byte; (byte = getchar()) != EOF && byte != '\n';)
        state = (state ^ byte) * 0x100000001b3;
    for (int i = 0; i < KINDS[kind].stations; i++) {
        invent(names[i], KINDS[kind].prefix);
        means[i] = below(400) - 100;
    }
    for (long row = 0; row < KINDS[kind].rows; row++) {
        int station = below(KINDS[kind].stations);
        int tenths = means[station] + below(KINDS[kind].spread);
        tenths -= below(KINDS[kind].spread);
        int size = abs(tenths) < HOTTEST ? abs(tenths) : HOTTEST;
        printf("%s;%s%d.%d\n", names[station], tenths < 0 ? "-" : "", size / 10, size % 10);
    }
    return fflush(stdout) != 0;
}
