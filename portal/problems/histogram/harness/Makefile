NVCC ?= nvcc
# Code for every generation of GPU, so that it builds where there is none. Naming yours, such as sm_90, is quicker.
NVCCFLAGS = -O3 -arch=all-major

solve: main.cu histogram.cu histogram.h
	$(NVCC) $(NVCCFLAGS) -o $@ main.cu histogram.cu
