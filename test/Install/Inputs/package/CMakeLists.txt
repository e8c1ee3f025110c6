cmake_minimum_required(VERSION 3.21)
project(User C)
find_package(Chainfold 0.1 REQUIRED)
add_executable(chain ../chain.c)
target_compile_options(chain PRIVATE -O2 -ffast-math -fenable-matrix -Rpass=chainfold
                       -include chainfold.h)
target_link_libraries(chain PRIVATE Chainfold::Plugin)

add_library(permitted OBJECT ../chain.c)
target_compile_options(permitted PRIVATE -O2 -fenable-matrix -emit-llvm)
target_link_libraries(permitted PRIVATE Chainfold::Reorder)
