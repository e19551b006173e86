// Correct, and slow: one block, whose threads all add to the bins in global memory.
#include "histogram.h"

__global__ void count_bytes(const unsigned char *bytes, int count, unsigned *bins) {
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        atomicAdd(&bins[bytes[i]], 1);
}

void histogram(const unsigned char *bytes, int count, unsigned *bins) {
    count_bytes<<<1, 1024>>>(bytes, count, bins);
}
