# The threaded executor's tests on the core alone, which is all that tests/stages/threads builds.
cmake_minimum_required(VERSION 3.21)
project(dovetail_threads LANGUAGES CXX)

find_package(fmt CONFIG REQUIRED)
find_package(GTest CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)
add_subdirectory(${root} dovetail EXCLUDE_FROM_ALL)

add_executable(execution_test ../execution_test.cc ../threaded_executor.cc
               ${root}/tests/testing/random_graph.cc ${root}/tests/testing/sketch.cc)
target_compile_features(execution_test PRIVATE cxx_std_20)
target_include_directories(execution_test PRIVATE ${root}/src ${root}/tests)
target_link_libraries(execution_test PRIVATE dovetail::dovetail fmt::fmt GTest::gmock_main
                      Threads::Threads)
