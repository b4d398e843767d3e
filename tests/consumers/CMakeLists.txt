# A host outside this project, built as LLVM and XLA are. tests/stages/consumers builds it both ways.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-fno-exceptions -fno-rtti)

if(GIT_URL)
  find_package(absl CONFIG REQUIRED)
  find_package(fmt CONFIG REQUIRED)
  # From here on only the host's targets will do.
  set(CMAKE_DISABLE_FIND_PACKAGE_absl ON)
  set(CMAKE_DISABLE_FIND_PACKAGE_fmt ON)
  include(FetchContent)
  FetchContent_Declare(dovetail GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(dovetail)
  # Only for speed: without optimisation, nearly all the time goes on these.
  set(common <algorithm> <functional> <map> <numeric> <queue> <set> <absl/status/statusor.h>
      <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <fmt/format.h>)
  target_precompile_headers(dovetail PRIVATE ${common})
  if(TARGET dovetail_io)
    target_precompile_headers(dovetail_io PRIVATE ${common})
  endif()
else()
  find_package(dovetail 1.0 REQUIRED COMPONENTS io)
endif()

# A shared library takes only position-independent code.
add_library(planner SHARED planner.cc)
target_compile_options(planner PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(planner PUBLIC dovetail::dovetail)

if(TARGET dovetail::io)
  add_executable(consumer main.cc)
  target_link_libraries(consumer PRIVATE planner dovetail::io)
endif()
