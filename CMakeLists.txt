cmake_minimum_required(VERSION 3.18)
project(gpulua VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Scans, differences, gather and scatter for Lua, on a GPU or the CPU")

string(COMPARE EQUAL ${PROJECT_SOURCE_DIR} ${CMAKE_SOURCE_DIR} is_top_level)
option(GPULUA_PROGRAM "Build the gpulua program, which needs Lua's library and libedit" ${is_top_level})
option(GPULUA_INSTALL "Make the rules that install and package" ${is_top_level})
option(GPULUA_WERROR "Treat warnings as errors" OFF)
option(GPULUA_TESTS "Build the C tests and the emulator, and check assertions" OFF)
option(GPULUA_CUDA "Build the CUDA back end if the CUDA Toolkit is found" ON)
option(GPULUA_MPI "Build the module gpulua.mpi if MPI is found" ${is_top_level})
# Each takes a good part of a minute. The tests of a change seldom need any, and a cross build cannot make them.
set(usual_architectures 75 80 90 100 120 ptx)
if(GPULUA_TESTS OR CMAKE_CROSSCOMPILING)
  set(usual_architectures "")
endif()
set(GPULUA_ARCHITECTURES "${usual_architectures}" CACHE STRING "The GPUs for which the library holds kernels ready")

# A parent project sees none of these. Where it has chosen no build type, this folder alone is optimised.
if(is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(APPEND CMAKE_C_FLAGS " ${CMAKE_C_FLAGS_RELEASE}")
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
# The one C++ file needs nothing of its language's library, so everything is linked as C.
set(CMAKE_CXX_LINKER_PREFERENCE_PROPAGATES OFF)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD OFF)
# A short call passes through many files, and optimising them together saves a tenth of its time on the host. Only GCC
# can make the static library from such objects, and the tests would pay again for each of their programs.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
if(is_top_level AND CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT GPULUA_TESTS)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION LANGUAGES C)
endif()

include(scripts/cmake/requirements.cmake)
gpulua_check_c_library()
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
gpulua_find_sleef()
# A parent may have found the Toolkit for itself.
set(CUDAToolkit_FOUND OFF)
if(GPULUA_CUDA)
  # Earlier ones have no stream identities, and may compile a kernel without its wait for the one before.
  find_package(CUDAToolkit 12 QUIET)
endif()
if(NOT CUDAToolkit_FOUND)
  message(STATUS "gpulua: no CUDA Toolkit 12 or later, so this build is CPU only")
endif()

# What all of the project's C code is compiled with.
add_library(gpulua_flags INTERFACE)
target_include_directories(gpulua_flags INTERFACE core)
target_compile_definitions(gpulua_flags INTERFACE _GNU_SOURCE GPULUA_VERSION="${PROJECT_VERSION}"
                                                  GPULUA_HAS_CUDA=$<BOOL:${CUDAToolkit_FOUND}>)
# Contraction would fuse a multiply and an add, and so change results.
target_compile_options(gpulua_flags INTERFACE -Wall -Wextra -Wshadow -ffp-contract=off
                                              $<$<BOOL:${GPULUA_WERROR}>:-Werror>)
# A short call is mostly calls into Lua and the C library, each of which this saves a jump.
target_compile_options(gpulua_flags INTERFACE -fno-plt)
# Some assertions walk a whole structure, so only tests and debugging pay for them, whatever the build type's flags.
target_compile_options(gpulua_flags INTERFACE $<IF:$<OR:$<BOOL:${GPULUA_TESTS}>,$<CONFIG:Debug>>,-UNDEBUG,-DNDEBUG>)
target_link_libraries(gpulua_flags INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})
if(CUDAToolkit_FOUND)
  target_include_directories(gpulua_flags SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
endif()

include(scripts/cmake/embed.cmake)
include(scripts/cmake/libraries.cmake)
add_subdirectory(core)
add_subdirectory(lua)
add_subdirectory(lua/mpi)
if(GPULUA_INSTALL)
  include(scripts/cmake/install.cmake)
  include(scripts/cmake/debian.cmake)
endif()
if(GPULUA_TESTS)
  add_subdirectory(spec)
endif()
