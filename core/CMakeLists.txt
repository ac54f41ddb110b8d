# One library per folder, linked only to the folders that it may use.
function(gpulua_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  if(NOT CUDAToolkit_FOUND)
    list(FILTER sources EXCLUDE REGEX "/cuda_[^/]*$")
  endif()
  add_library(gpulua_${name} STATIC ${sources})
  list(TRANSFORM ARGN PREPEND gpulua_)
  target_link_libraries(gpulua_${name} PUBLIC ${ARGN})
endfunction()

gpulua_layer(base flags)
gpulua_layer(io base)
gpulua_layer(device base)
gpulua_layer(memory device)
gpulua_layer(expr memory)
gpulua_layer(plan expr)
gpulua_layer(cpu plan)
gpulua_layer(array cpu)
# Nothing reads errno or the floating-point flags, and keeping them would stop loops from vectorising.
# So would GCC's usual limit on branches, for the minimum and maximum of floats.
target_compile_options(gpulua_cpu PRIVATE -fno-math-errno -fno-trapping-math
                                          $<$<C_COMPILER_ID:GNU>:--param=max-tree-if-conversion-phi-args=8>)

if(CUDAToolkit_FOUND)
  gpulua_layer(cuda plan)
  file(GLOB kernels CONFIGURE_DEPENDS cuda/kernels/*)
  gpulua_embed(gpulua_cuda kernel_files ${kernels} ${CMAKE_CURRENT_SOURCE_DIR}/base/scalar_math.h)
  target_link_libraries(gpulua_array PUBLIC gpulua_cuda)
  target_compile_definitions(gpulua_device PRIVATE GPULUA_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
endif()
