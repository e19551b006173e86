// One thread for each byte. They all contend for the bins in global memory.
#include "histogram.h"

__global__ void count_bytes(const unsigned char *bytes, int count, unsigned *bins) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        atomicAdd(&bins[bytes[i]], 1);
}

void histogram(const unsigned char *bytes, int count, unsigned *bins) {
    count_bytes<<<(count + 255) / 256, 256>>>(bytes, count, bins);
}
