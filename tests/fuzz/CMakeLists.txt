# A project of its own, for clang: ./run builds it. Each NAME_fuzzer.cc becomes a libFuzzer program.
cmake_minimum_required(VERSION 3.21)
project(dovetail_fuzz LANGUAGES CXX)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(DOVETAIL_IO ON)
set(DOVETAIL_SANITIZE address,undefined)
include(${root}/cmake/development.cmake)
add_compile_options(-fsanitize=fuzzer-no-link)
add_subdirectory(${root} dovetail)

add_library(fuzz_support STATIC ../testing/temp_dir.cc)
target_include_directories(fuzz_support PUBLIC ..)
target_link_libraries(fuzz_support PUBLIC dovetail::io)

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support -fsanitize=fuzzer)
endforeach()
