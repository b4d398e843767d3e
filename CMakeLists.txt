cmake_minimum_required(VERSION 3.21)

file(READ include/dovetail/version.h version_header)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_header}")
project(dovetail VERSION ${version} LANGUAGES CXX)

include(CMakeDependentOption)
option(DOVETAIL_IO "Build dovetail::io: files, traces and pictures" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(DOVETAIL_CLI "Build the command line" ${PROJECT_IS_TOP_LEVEL} DOVETAIL_IO OFF)
cmake_dependent_option(DOVETAIL_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL}
                       DOVETAIL_IO OFF)
option(DOVETAIL_INSTALL "Add the rules that install the package" ${PROJECT_IS_TOP_LEVEL})
option(DOVETAIL_WERROR "Treat warnings as errors" OFF)
set(DOVETAIL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()
include(cmake/dependencies.cmake)

add_subdirectory(src)
if(DOVETAIL_INSTALL)
  include(cmake/install.cmake)
endif()

if(DOVETAIL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
