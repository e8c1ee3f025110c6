cmake_minimum_required(VERSION 3.21)
# LLVM's package runs C checks, so C is enabled too.
project(Chainfold VERSION 0.1.0 LANGUAGES C CXX)

option(CHAINFOLD_TESTS "Add the check-chainfold target" ${PROJECT_IS_TOP_LEVEL})
option(CHAINFOLD_WERROR "Fail the build on compiler warnings" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_package(LLVM REQUIRED CONFIG)
if(LLVM_VERSION_MAJOR LESS 19 OR LLVM_VERSION_MAJOR GREATER 22)
  message(FATAL_ERROR "Chainfold needs LLVM 19 to 22, but ${LLVM_DIR} holds ${LLVM_VERSION}. "
                      "Set LLVM_DIR to the output of 'llvm-config-22 --cmakedir'.")
endif()

# What every C++ file of the project is compiled with. Without RTTI the plugin
# loads into hosts that were built either way.
add_library(ChainfoldOptions INTERFACE)
target_compile_features(ChainfoldOptions INTERFACE cxx_std_17)
target_include_directories(ChainfoldOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ChainfoldOptions SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
# libstdc++ 12 trips its own deprecation warning in std::stable_sort.
target_compile_options(ChainfoldOptions INTERFACE
  -fno-rtti -fno-exceptions -Wall -Wextra -Wno-deprecated-declarations
  $<$<BOOL:${CHAINFOLD_WERROR}>:-Werror>)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

file(GLOB_RECURSE PassSources CONFIGURE_DEPENDS lib/*/*.cpp)
add_library(ChainfoldPasses STATIC lib/Plugin.cpp ${PassSources})
target_link_libraries(ChainfoldPasses PUBLIC ChainfoldOptions)
target_precompile_headers(ChainfoldPasses PRIVATE lib/Precompiled.h)

# No LLVM library is linked: the host supplies the symbols. They are made weak,
# or a host of another version would reject the plugin for a missing one before
# the version guard can explain.
set(WeakPasses ${PROJECT_BINARY_DIR}/libChainfoldWeakPasses.a)
add_custom_command(OUTPUT ${WeakPasses} DEPENDS ChainfoldPasses VERBATIM
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-objcopy --wildcard --weaken-symbol=_Z*4llvm*
          $<TARGET_FILE:ChainfoldPasses> ${WeakPasses})
add_library(ChainfoldPlugin MODULE lib/VersionGuard.cpp ${WeakPasses})
target_link_libraries(ChainfoldPlugin PRIVATE
  ChainfoldOptions -Wl,--whole-archive ${WeakPasses} -Wl,--no-whole-archive)
set_target_properties(ChainfoldPlugin PROPERTIES
  OUTPUT_NAME Chainfold-${LLVM_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(CHAINFOLD_TESTS)
  add_subdirectory(test)
endif()
