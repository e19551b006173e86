CFLAGS = -O3 -march=native -Wall

solve: main.c matmul.c matmul.h
	$(CC) $(CFLAGS) -o $@ main.c matmul.c -lm
