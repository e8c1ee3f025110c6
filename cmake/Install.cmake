include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Every installed file finds the others by relative paths.
file(RELATIVE_PATH LibraryToInclude ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(PackageDir ${CMAKE_INSTALL_LIBDIR}/cmake/Chainfold)
set(Staged ${PROJECT_BINARY_DIR}/staged)

configure_file(cmake/chainfold.pc.in ${Staged}/chainfold.pc @ONLY)
configure_file(cmake/chainfold.cfg.in ${Staged}/chainfold-${LLVM_VERSION_MAJOR}.cfg @ONLY)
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
install(FILES ${Staged}/chainfold-${LLVM_VERSION_MAJOR}.cfg TYPE LIB)
install(FILES ${Staged}/chainfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${Staged}/ChainfoldConfig.cmake ${Staged}/ChainfoldConfigVersion.cmake
              cmake/ChainfoldTarget.cmake DESTINATION ${PackageDir})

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
