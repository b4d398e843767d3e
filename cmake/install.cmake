# Installs the libraries, their headers, the command line and what find_package(dovetail) reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dovetail)

# Paths from one installed file to another are relative, so the whole prefix can be moved.
function(dovetail_find_libraries_from target folder)
  file(RELATIVE_PATH libraries ${folder} ${CMAKE_INSTALL_FULL_LIBDIR})
  if(BUILD_SHARED_LIBS)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH
                 "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${libraries}")
  endif()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

function(dovetail_install_library target)
  dovetail_find_libraries_from(${target} ${CMAKE_INSTALL_FULL_LIBDIR})
  install(TARGETS ${target} EXPORT ${target} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${target} NAMESPACE dovetail:: FILE ${target}_targets.cmake
          DESTINATION ${package_dir})
endfunction()

dovetail_install_library(dovetail)
if(DOVETAIL_IO)
  dovetail_install_library(dovetail_io)
endif()
if(DOVETAIL_CLI)
  dovetail_find_libraries_from(dovetail_cli ${CMAKE_INSTALL_FULL_BINDIR})
  install(TARGETS dovetail_cli)
endif()
install(DIRECTORY include/dovetail TYPE INCLUDE)

configure_package_config_file(cmake/dovetail-config.cmake.in package/dovetail-config.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(package/dovetail-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
