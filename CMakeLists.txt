cmake_minimum_required(VERSION 3.21)
# LLVM's package runs C checks, so C is enabled too.
project(Chainfold VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "An LLVM plugin that reorders matrix chains and folds index arithmetic")

option(CHAINFOLD_TESTS "Add the check-chainfold target" ${PROJECT_IS_TOP_LEVEL})
option(CHAINFOLD_WERROR "Fail the build on compiler warnings" OFF)

option(CHAINFOLD_SANITIZE "Build with clang's address and undefined-behaviour sanitizers" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Without LLVM_DIR, prefer the compiler's own LLVM, then Debian's newest.
include(cmake/ChainfoldTarget.cmake)
chainfold_compiler_major(CompilerMajor CompilerProblem)
set(LLVMHints ${CompilerMajor} 22 21 20 19)
list(FILTER LLVMHints INCLUDE REGEX "^(19|2[0-2])$")
list(TRANSFORM LLVMHints PREPEND /usr/lib/llvm-)
find_package(LLVM REQUIRED CONFIG HINTS ${LLVMHints})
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
# libstdc++ 12 trips its own deprecation warning in std::stable_sort, and costs
# may be infinite even if a parent project asks for fast math.
target_compile_options(ChainfoldOptions INTERFACE
  -fno-rtti -fno-exceptions -fno-fast-math -Wall -Wextra -Wno-deprecated-declarations
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> # It misreads SmallVector.
  $<$<BOOL:${CHAINFOLD_WERROR}>:-Werror>)
if(CHAINFOLD_SANITIZE)
  execute_process(OUTPUT_VARIABLE SanitizerRuntime OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
  set(Sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(ChainfoldOptions INTERFACE ${Sanitize} -O1 -gline-tables-only)
  target_link_options(ChainfoldOptions INTERFACE ${Sanitize})
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # llvm-objcopy cannot edit bitcode.

file(GLOB_RECURSE PassSources CONFIGURE_DEPENDS lib/*/*.cpp)
add_library(ChainfoldPasses STATIC lib/Plugin.cpp ${PassSources})
target_link_libraries(ChainfoldPasses PUBLIC ChainfoldOptions)
target_precompile_headers(ChainfoldPasses PRIVATE lib/Precompiled.h)
set_source_files_properties(lib/Matmul/Write/Helpers.cpp PROPERTIES
  COMPILE_DEFINITIONS CHAINFOLD_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

# No LLVM library is linked: the host supplies the symbols. They are made weak,
# or a host of another version would reject the plugin for a missing one before
# the version guard can explain. Our own stay strong, so that the linker rejects
# two of one name. The guard also runs the static constructors, so they move to
# a plain section (type 1), which the linker must keep.
set(WeakPasses ${PROJECT_BINARY_DIR}/libChainfoldWeakPasses.a)
add_custom_command(OUTPUT ${WeakPasses} DEPENDS ChainfoldPasses VERBATIM
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-objcopy --wildcard --weaken-symbol=_Z*4llvm*
          --weaken-symbol=!_Z*9chainfold*
          --rename-section=.init_array=chainfold_constructors --set-section-type=.init_array=1
          $<TARGET_FILE:ChainfoldPasses> ${WeakPasses})
add_library(ChainfoldPlugin MODULE lib/VersionGuard.cpp ${WeakPasses})
target_link_libraries(ChainfoldPlugin PRIVATE
  ChainfoldOptions -Wl,--whole-archive ${WeakPasses} -Wl,--no-whole-archive,--no-gc-sections)
set_target_properties(ChainfoldPlugin PROPERTIES
  OUTPUT_NAME Chainfold-${LLVM_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
elseif(CompilerProblem)
  message(FATAL_ERROR "${CompilerProblem}")
elseif(NOT CompilerMajor EQUAL LLVM_VERSION_MAJOR)
  message(FATAL_ERROR "The compiler is LLVM ${CompilerMajor}, but ${LLVM_DIR} holds "
                      "${LLVM_VERSION}. Set LLVM_DIR to the compiler's LLVM.")
else()
  add_library(ChainfoldFlags INTERFACE)
  add_library(Chainfold::Plugin ALIAS ChainfoldFlags)
  add_library(ChainfoldReorderFlags INTERFACE)
  add_library(Chainfold::Reorder ALIAS ChainfoldReorderFlags)
  # Ninja waits for a library only to link, but for a custom target to compile.
  add_custom_target(ChainfoldPluginBuilt DEPENDS ChainfoldPlugin)
  add_dependencies(ChainfoldFlags ChainfoldPluginBuilt)
  # The plugin is part of the compiler, whatever the parent's build type.
  target_compile_options(ChainfoldOptions INTERFACE -O2 -g0 -DNDEBUG -fno-lto)
  chainfold_set_up_targets(ChainfoldFlags ChainfoldReorderFlags $<TARGET_FILE:ChainfoldPlugin>
                           ${PROJECT_SOURCE_DIR}/include)
endif()

if(CHAINFOLD_TESTS)
  add_subdirectory(test)
endif()
