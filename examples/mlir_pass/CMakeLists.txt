cmake_minimum_required(VERSION 3.21)
project(dovetail_mlir_pass LANGUAGES CXX)

# Debian's is found with -DMLIR_DIR=/usr/lib/llvm-19/lib/cmake/mlir.
find_path(MLIR_DIR MLIRConfig.cmake PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES lib/cmake/mlir)
if(NOT MLIR_DIR AND NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
enable_language(C)  # LLVM's package needs it.
find_package(MLIR CONFIG REQUIRED)
if(NOT LLVM_VERSION_MAJOR EQUAL 19)
  message(WARNING "The MLIR example is for MLIR 19, not ${LLVM_VERSION_MAJOR}, and is left out")
  return()
endif()

if(NOT TARGET dovetail::dovetail)
  find_package(dovetail 1.0 REQUIRED)
endif()

# A plugin for mlir-opt, compiled as LLVM compiles its own code.
add_library(dovetail_overlap MODULE block_graph.cc overlap_pass.cc)
set_target_properties(dovetail_overlap PROPERTIES PREFIX "" CXX_STANDARD 17)
target_compile_options(dovetail_overlap PRIVATE -fno-exceptions -fno-rtti)
target_include_directories(dovetail_overlap SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(dovetail_overlap PRIVATE dovetail::dovetail MLIR LLVM)

enable_testing()
file(GLOB tests CONFIGURE_DEPENDS test/*.mlir)
foreach(test IN LISTS tests)
  cmake_path(GET test STEM name)
  add_test(NAME mlir_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test/run ${LLVM_TOOLS_BINARY_DIR}
           $<TARGET_FILE:dovetail_overlap> ${test})
endforeach()
