add_subdirectory(core)
if(CUDAToolkit_FOUND)
  add_subdirectory(emulator)
endif()
