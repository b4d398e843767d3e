cmake_minimum_required(VERSION 3.21)
project(toy_compiler LANGUAGES CXX)

if(NOT TARGET dovetail::dovetail)
  find_package(dovetail 1.0 REQUIRED)
endif()

add_executable(toy_compiler compile.cc heap.cc ir.cc main.cc runtime.cc)
target_compile_features(toy_compiler PRIVATE cxx_std_20)
target_link_libraries(toy_compiler PRIVATE dovetail::dovetail)

enable_testing()
add_test(NAME toy_compiler COMMAND toy_compiler)
