/* Sets c to the product of a and b. Each is n by n, stored row by row, and starts on a multiple of
   64 bytes. They don't overlap, and c holds zeros at first. */
void matmul(int n, const double *a, const double *b, double *c);
