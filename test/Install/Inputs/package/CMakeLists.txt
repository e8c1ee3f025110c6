cmake_minimum_required(VERSION 3.21)
project(User C)
find_package(Chainfold 0.1 REQUIRED)
add_executable(chain ../chain.c)
target_compile_options(chain PRIVATE -O2 -ffast-math -fenable-matrix -Rpass=chainfold
                       -include chainfold.h)
target_link_libraries(chain PRIVATE Chainfold::Plugin)
