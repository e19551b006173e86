// Loads 16 bytes at a time. Each lane of a warp has its own copy of the bins, in its own bank of shared memory,
// so a warp's additions never conflict, however skewed the bytes are.
#include "histogram.h"

constexpr int LANES = 32, THREADS = 512;

__device__ void count_word(unsigned word, unsigned *column) {
    for (int shift = 0; shift < 32; shift += 8)
        atomicAdd(&column[(word >> shift & 255) * LANES], 1);
}

__global__ void count_bytes(const unsigned char *bytes, int count, unsigned *bins) {
    __shared__ unsigned local[BINS * LANES];
    for (int i = threadIdx.x; i < BINS * LANES; i += THREADS)
        local[i] = 0;
    __syncthreads();

    unsigned *column = &local[threadIdx.x % LANES];
    int thread = blockIdx.x * THREADS + threadIdx.x;
    for (int i = thread; i < count / 16; i += gridDim.x * THREADS) {
        uint4 words = reinterpret_cast<const uint4 *>(bytes)[i];
        count_word(words.x, column), count_word(words.y, column);
        count_word(words.z, column), count_word(words.w, column);
    }
    if (thread < count % 16)
        atomicAdd(&column[bytes[count - 1 - thread] * LANES], 1);
    __syncthreads();

    if (threadIdx.x < BINS) {
        unsigned sum = 0;
        for (int lane = 0; lane < LANES; lane++) // Each thread starts in another bank.
            sum += local[threadIdx.x * LANES + (threadIdx.x + lane) % LANES];
        atomicAdd(&bins[threadIdx.x], sum);
    }
}

void histogram(const unsigned char *bytes, int count, unsigned *bins) {
    count_bytes<<<min(count / (32 * THREADS) + 1, 512), THREADS>>>(bytes, count, bins);
}
