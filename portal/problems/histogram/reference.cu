// Each block counts in shared memory, and adds its bins to the global ones once.
#include "histogram.h"

__global__ void count_bytes(const unsigned char *bytes, int count, unsigned *bins) {
    __shared__ unsigned local[BINS];
    local[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * BINS + threadIdx.x; i < count; i += gridDim.x * BINS)
        atomicAdd(&local[bytes[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

void histogram(const unsigned char *bytes, int count, unsigned *bins) {
    count_bytes<<<min(count / 8192 + 1, 1024), BINS>>>(bytes, count, bins);
}
