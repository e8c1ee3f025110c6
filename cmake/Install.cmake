include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(PackageDir ${CMAKE_INSTALL_LIBDIR}/cmake/Chainfold)
set(Staged ${PROJECT_BINARY_DIR}/staged)

# pkg-config and the configuration files point into a folder of the plugin's
# own, by relative paths. It has the header, since naming /usr/include would
# disturb the compiler's search. And it has a link to the plugin, since Meson
# takes every flag that ends in .so for the linker's.
set(Private chainfold-${LLVM_VERSION_MAJOR})
file(MAKE_DIRECTORY ${Staged}/${Private})
file(CREATE_LINK ../libChainfold-${LLVM_VERSION_MAJOR}.so ${Staged}/${Private}/plugin SYMBOLIC)
install(FILES include/chainfold.h ${Staged}/${Private}/plugin
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/${Private})

# Installs the further flags as Name.pc and as Name-MAJOR.cfg.
function(install_flags Name)
  set(Flags -fpass-plugin=<CFGDIR>/${Private}/plugin -I<CFGDIR>/${Private} ${ARGN})
  if(LLVM_VERSION_MAJOR LESS 22)
    # Without this, which flang rejects, clang does not know the -mllvm options.
    list(APPEND Flags -fplugin=<CFGDIR>/${Private}/plugin)
  endif()
  list(JOIN Flags " " Flags)
  configure_file(cmake/chainfold.cfg.in ${Staged}/${Name}-${LLVM_VERSION_MAJOR}.cfg @ONLY)
  string(REPLACE <CFGDIR> [[${pcfiledir}/..]] Flags "${Flags}")
  configure_file(cmake/chainfold.pc.in ${Staged}/${Name}.pc @ONLY)
  install(FILES ${Staged}/${Name}-${LLVM_VERSION_MAJOR}.cfg TYPE LIB)
  install(FILES ${Staged}/${Name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_flags(chainfold)
# A plain -mllvm would also reach the assembler, which loads no plugin.
install_flags(chainfold-reorder --start-no-unused-arguments -Xclang=-mllvm
              -Xclang=-chainfold-reorder --end-no-unused-arguments)
if(LLVM_VERSION_MAJOR GREATER_EQUAL 22)
  install_flags(chainfold-reorder-flang -mllvm=-chainfold-reorder)
endif()

configure_package_config_file(cmake/ChainfoldConfig.cmake.in ${Staged}/ChainfoldConfig.cmake
  INSTALL_DESTINATION ${PackageDir} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(${Staged}/ChainfoldConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

# The order of values, for other passes. The plugin exports none of its symbols.
add_library(ChainfoldValueOrder STATIC lib/Commute/ValueOrder.cpp)
target_link_libraries(ChainfoldValueOrder PRIVATE ChainfoldOptions)
set_target_properties(ChainfoldValueOrder PROPERTIES
  OUTPUT_NAME ChainfoldValueOrder-${LLVM_VERSION_MAJOR})

install(TARGETS ChainfoldPlugin ChainfoldValueOrder DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES include/chainfold.h TYPE INCLUDE)
install(FILES include/chainfold/Commute/ValueOrder.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/chainfold/Commute)
install(FILES ${Staged}/ChainfoldConfig.cmake ${Staged}/ChainfoldConfigVersion.cmake
              cmake/ChainfoldTarget.cmake cmake/ChainfoldLinkTime.cmake DESTINATION ${PackageDir})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME chainfold-${LLVM_VERSION_MAJOR})
set(CPACK_PACKAGE_CONTACT "The Chainfold maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS clang-${LLVM_VERSION_MAJOR})
# The packages for different LLVM majors hold the same header.
set(CPACK_DEBIAN_PACKAGE_PROVIDES chainfold)
set(CPACK_DEBIAN_PACKAGE_CONFLICTS chainfold)
include(CPack)
