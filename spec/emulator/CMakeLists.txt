# The target `emulator` builds stand-ins for the driver and NVRTC; LD_LIBRARY_PATH=BUILD/emulator selects them.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

function(stand_in target name version)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE gpulua_flags)
  target_link_options(${target} PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/emulator)
endfunction()

file(GLOB driver CONFIGURE_DEPENDS driver/*.cpp)
stand_in(emulator_driver cuda 1 ${driver})
# Kernels take their math functions from the driver's dependencies.
target_link_options(emulator_driver PRIVATE -Wl,--no-as-needed)

stand_in(emulator_nvrtc nvrtc ${CUDAToolkit_VERSION_MAJOR} nvrtc.cpp)
file(GLOB prelude CONFIGURE_DEPENDS kernel/*)
gpulua_embed(emulator_nvrtc prelude_files ${prelude})
target_compile_definitions(emulator_nvrtc PRIVATE HOST_COMPILER="${CMAKE_CXX_COMPILER}" HOST_LINKER="${CMAKE_LINKER}")

add_executable(check_sources check_sources.cpp)
target_link_libraries(check_sources PRIVATE gpulua_flags)
target_compile_definitions(check_sources PRIVATE REAL_NVRTC="${CUDA_nvrtc_LIBRARY}")
set_target_properties(check_sources PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/emulator)

add_custom_target(emulator ALL DEPENDS emulator_driver emulator_nvrtc check_sources)
