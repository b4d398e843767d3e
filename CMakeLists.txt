cmake_minimum_required(VERSION 3.21)

file(READ include/dovetail/version.h version_header)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_header}")
project(dovetail VERSION ${version} LANGUAGES CXX)

option(DOVETAIL_IO "Build dovetail::io: files, traces and pictures" ${PROJECT_IS_TOP_LEVEL})
option(DOVETAIL_CLI "Build the command line; needs DOVETAIL_IO" ${PROJECT_IS_TOP_LEVEL})
option(DOVETAIL_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(DOVETAIL_WERROR "Treat warnings as errors" OFF)
set(DOVETAIL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()
include(cmake/dependencies.cmake)

add_subdirectory(src)

if(DOVETAIL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  foreach(folder examples bench)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    endif()
  endforeach()
endif()
