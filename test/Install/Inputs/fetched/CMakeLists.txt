cmake_minimum_required(VERSION 3.21)
project(User C)
include(FetchContent)
FetchContent_Declare(Chainfold GIT_REPOSITORY ${Repository} GIT_TAG main)
FetchContent_MakeAvailable(Chainfold)
add_executable(chain ../chain.c)
target_compile_options(chain PRIVATE -O2 -ffast-math -fenable-matrix -Rpass=chainfold
                       -include chainfold.h)
target_link_libraries(chain PRIVATE Chainfold::Reorder)
