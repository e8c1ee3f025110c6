include("${CMAKE_CURRENT_LIST_DIR}/ChainfoldLinkTime.cmake")

# Sets ${Major} to the LLVM major of the enabled compilers. If they have no
# common one, sets ${Problem} to the reason instead.
function(chainfold_compiler_major Major Problem)
  set(Majors)
  foreach(Language C CXX Fortran)
    if(CMAKE_${Language}_COMPILER_ID MATCHES "^(Clang|LLVMFlang)$")
      string(REGEX MATCH "^[0-9]+" Found "${CMAKE_${Language}_COMPILER_VERSION}")
      list(APPEND Majors ${Found})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES Majors)
  list(LENGTH Majors Count)
  set(${Major} "${Majors}" PARENT_SCOPE)
  set(${Problem} "" PARENT_SCOPE)
  if(Count EQUAL 0)
    set(${Problem} "Chainfold needs clang or flang: set CC, CXX or FC." PARENT_SCOPE)
  elseif(Count GREATER 1)
    list(JOIN Majors " and " Majors)
    set(${Problem} "Chainfold needs compilers of one LLVM version, not ${Majors}." PARENT_SCOPE)
  endif()
endfunction()

# Makes the interface Target load Plugin into the compiler and find chainfold.h.
# ReorderTarget does the same, and permits reordering products.
function(chainfold_set_up_targets Target ReorderTarget Plugin IncludeDir)
  set(Clang "$<OR:$<COMPILE_LANG_AND_ID:C,Clang>,$<COMPILE_LANG_AND_ID:CXX,Clang>>")
  set(Flang "$<COMPILE_LANG_AND_ID:Fortran,LLVMFlang>")
  # -fplugin makes clang 19 know the -mllvm options, and ccache hash the file.
  target_compile_options(${Target} INTERFACE
    "$<$<OR:${Clang},${Flang}>:-fpass-plugin=${Plugin}>" "$<${Clang}:-fplugin=${Plugin}>")
  target_include_directories(${Target} INTERFACE "${IncludeDir}")
  target_link_libraries(${ReorderTarget} INTERFACE ${Target})
  target_compile_options(${ReorderTarget} INTERFACE
    "$<$<OR:${Clang},${Flang}>:-mllvm=-chainfold-reorder>")
  chainfold_load_at_link_time("${Plugin}")
endfunction()
