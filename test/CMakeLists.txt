# Nothing here is built by default, so the plugin alone needs only LLVM.
find_package(GTest)
find_package(Python3 COMPONENTS Interpreter)
find_file(CHAINFOLD_LIT NAMES lit.py lit llvm-lit NO_DEFAULT_PATH
  PATHS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_INSTALL_PREFIX}/build/utils/lit)
if(NOT GTest_FOUND OR NOT Python3_FOUND OR NOT CHAINFOLD_LIT)
  add_custom_target(check-chainfold
    COMMAND ${CMAKE_COMMAND} -E echo "The tests need GoogleTest, Python 3 and LLVM's lit."
    COMMAND ${CMAKE_COMMAND} -E false VERBATIM)
  return()
endif()

function(add_test_program Name Folder)
  file(GLOB Sources CONFIGURE_DEPENDS ${Folder}/*.cpp)
  add_executable(${Name} EXCLUDE_FROM_ALL ${Sources})
  target_link_libraries(${Name} PRIVATE ChainfoldOptions LLVM ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY TestPrograms ${Name})
endfunction()

add_test_program(chainfold-unit-tests unit ChainfoldPasses GTest::gtest_main)
# With libc++abi installed, LLVM's folder has a cxxabi.h that clashes with libstdc++.
target_compile_definitions(chainfold-unit-tests PRIVATE GTEST_HAS_CXXABI_H_=0)
file(GLOB Tools CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tools tools/*)
foreach(Tool IN LISTS Tools)
  add_test_program(${Tool} tools/${Tool} ChainfoldPasses)
endforeach()

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
file(CONFIGURE OUTPUT unit/lit.site.cfg.py @ONLY CONTENT [[
import lit.formats
config.name = "Chainfold-@LLVM_VERSION_MAJOR@-unit"
config.test_source_root = config.test_exec_root = r"@CMAKE_CURRENT_BINARY_DIR@"
config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0"
config.test_format = lit.formats.GoogleTest(".", "-unit-tests")
]])

if(PROJECT_IS_TOP_LEVEL)
  set_property(DIRECTORY APPEND PROPERTY TestPrograms ChainfoldValueOrder)
endif()
get_property(TestPrograms DIRECTORY PROPERTY TestPrograms)
add_custom_target(check-chainfold
  COMMAND Python3::Interpreter ${CHAINFOLD_LIT} -sv
          --xunit-xml-output results.xml ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/unit
  DEPENDS ChainfoldPlugin ${TestPrograms}
  USES_TERMINAL VERBATIM)
