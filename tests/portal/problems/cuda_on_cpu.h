// Enough of CUDA for g++ to run the bundled kernels. A block's threads take turns from one barrier to the next.
// This shows wrong indexes and missing barriers. It shows nothing of races within a turn, or of speed.
#include <ucontext.h>

#include <cstdlib>
#include <cstring>

#define __global__
#define __device__
#define __shared__ static

struct uint4 { unsigned x, y, z, w; };
inline struct Index { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
enum cudaError_t { cudaSuccess };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };

template <class T> cudaError_t cudaMalloc(T **to, size_t size) { return *to = (T *)malloc(size), cudaSuccess; }
inline cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind) {
    return memcpy(to, from, size), cudaSuccess;
}
inline cudaError_t cudaMemset(void *to, int byte, size_t size) { return memset(to, byte, size), cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char *cudaGetErrorString(cudaError_t) { return ""; }
inline void atomicAdd(unsigned *to, unsigned value) { *to += value; }
inline int min(int a, int b) { return a < b ? a : b; }

inline struct Thread { ucontext_t context; bool is_waiting; char stack[1 << 14]; } threads[1024];
inline ucontext_t scheduler;

inline void __syncthreads() {
    threads[threadIdx.x].is_waiting = true;
    swapcontext(&threads[threadIdx.x].context, &scheduler);
}

// Stands for `call<<<blocks, size>>>(...)`.
template <class Call> void launch(unsigned blocks, unsigned size, Call call) {
    static Call *kernel;
    if (!blocks || !size || size > 1024) abort();
    gridDim.x = blocks, blockDim.x = size, kernel = &call;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (Thread *thread = threads; thread < threads + size; thread++) {
            getcontext(&thread->context);
            thread->context.uc_stack = {thread->stack, 0, sizeof thread->stack};
            thread->context.uc_link = &scheduler;
            makecontext(&thread->context, [] { (*kernel)(); }, 0);
        }
        for (unsigned waiting = size; waiting;) {
            if (waiting != size) abort();  // Only some of the threads reached a barrier.
            for (waiting = threadIdx.x = 0; threadIdx.x < size; threadIdx.x++) {
                threads[threadIdx.x].is_waiting = false;
                swapcontext(&scheduler, &threads[threadIdx.x].context);
                waiting += threads[threadIdx.x].is_waiting;
            }
        }
    }
}
