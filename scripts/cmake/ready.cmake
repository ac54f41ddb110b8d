# gpulua_ready holds the kernels of fixed shape, compiled for each of GPULUA_ARCHITECTURES by a job of its own.
add_executable(gpulua_prepare EXCLUDE_FROM_ALL cuda/jit/programs/prepare.c)
target_link_libraries(gpulua_prepare PRIVATE gpulua_cuda ZLIB::ZLIB)

set(sets "")
foreach(architecture IN LISTS GPULUA_ARCHITECTURES)
  if(NOT architecture MATCHES "^([1-9][0-9]+|ptx)$")
    message(FATAL_ERROR "GPULUA_ARCHITECTURES takes numbers such as 90, and ptx, but not '${architecture}'")
  endif()
  set(set ${CMAKE_CURRENT_BINARY_DIR}/ready_${architecture})
  # With a kernel cache of its own, a build compiles only what has changed.
  add_custom_command(
    OUTPUT ${set}
    COMMAND ${CMAKE_COMMAND} -E env GPULUA_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel_cache
            $<TARGET_FILE:gpulua_prepare> ${architecture} ${set}
    DEPENDS gpulua_prepare
    COMMENT "Compiling the ready kernels for ${architecture}"
    VERBATIM)
  list(APPEND sets ${set})
endforeach()

add_library(gpulua_ready STATIC)
gpulua_embed_bytes(gpulua_ready ready_kernels ${sets})
set_property(GLOBAL APPEND PROPERTY gpulua_layers gpulua_ready)
