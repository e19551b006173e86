cmake_minimum_required(VERSION 3.13)
project(particles C)

find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)

add_executable(solve main.c simulate.c)
target_compile_options(solve PRIVATE -O3 -march=native -Wall)
target_link_libraries(solve PRIVATE MPI::MPI_C OpenMP::OpenMP_C m)
# The judge looks for the program in the top folder.
set_target_properties(solve PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}")
