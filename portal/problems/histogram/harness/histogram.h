constexpr int BINS = 256;

// Runs on the host, and launches kernels that count how often each value occurs in `bytes`. Both pointers are
// from cudaMalloc, and `bins` holds zeros at first. It need not wait for its kernels.
void histogram(const unsigned char *bytes, int count, unsigned *bins);
