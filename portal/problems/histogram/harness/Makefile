NVCC ?= nvcc
# This builds for every generation of GPU, even where there is none. Naming one, such as sm_90, is quicker.
NVCCFLAGS = -O3 -arch=all-major

solve: main.cu histogram.cu histogram.h
	$(NVCC) $(NVCCFLAGS) -o $@ main.cu histogram.cu
