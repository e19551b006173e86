// Calls histogram on new bytes each time, prints each result, and reports the median time.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "histogram.h"

constexpr int CALLS = 5;
static unsigned long long state;

// SplitMix64.
static uint64_t random_bits() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static void require(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

int main(int argc, char **argv) {
    FILE *input = argc == 2 ? fopen(argv[1], "r") : nullptr;
    int count, skew;
    if (!input || fscanf(input, "%d %d %llu", &count, &skew, &state) != 3 || count < 1) {
        fputs("usage: solve INPUT, a file that holds a size, a skew and a seed\n", stderr);
        return 1;
    }
    std::vector<unsigned char> bytes(count);
    unsigned char *device_bytes;
    unsigned bins[BINS], *device_bins;
    require(cudaMalloc(&device_bytes, count));
    require(cudaMalloc(&device_bins, sizeof bins));

    // The first call also loads the kernels, which the median leaves out.
    double seconds[CALLS];
    for (double &taken : seconds) {
        unsigned char common = random_bits() & 255;
        for (unsigned char &byte : bytes) {
            uint64_t bits = random_bits();
            byte = int(bits >> 56) < skew ? common : bits & 255;
        }
        require(cudaMemcpy(device_bytes, bytes.data(), count, cudaMemcpyHostToDevice));
        require(cudaMemset(device_bins, 0, sizeof bins));
        require(cudaDeviceSynchronize());

        // The host's clock waits for the whole device. Events on one stream would miss work on another.
        auto start = std::chrono::steady_clock::now();
        histogram(device_bytes, count, device_bins);
        require(cudaDeviceSynchronize());
        taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

        require(cudaGetLastError());
        require(cudaMemcpy(bins, device_bins, sizeof bins, cudaMemcpyDeviceToHost));
        for (int bin = 0; bin < BINS; bin++)
            printf("%u%c", bins[bin], bin + 1 < BINS ? ' ' : '\n');
    }

    std::sort(seconds, seconds + CALLS);
    const char *path = getenv("GRIDCHALLENGE_CLOCK");
    FILE *report = path ? fopen(path, "w") : stderr;
    return !report || fprintf(report, "%.9f\n", seconds[CALLS / 2]) < 0;
}
