find_package(benchmark CONFIG QUIET)
if(NOT benchmark_FOUND OR NOT TARGET dovetail_io)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(dovetail_bench ${sources})
set_target_properties(dovetail_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(dovetail_bench PRIVATE dovetail_testing benchmark::benchmark_main)
