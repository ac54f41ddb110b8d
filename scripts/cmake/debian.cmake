# `cpack` in the build folder makes a Debian package. A parent project does its own packaging.
if(NOT is_top_level)
  return()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gpulua project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# It notices that the program and the libraries hold the same ready kernels.
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION interpreters)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The gpulua program, the module for Lua 5.4, and the libraries that embed it.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lua5.4, liblua5.4-dev, libsleef-dev, zlib1g-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libzip5 | libzip4t64 | libzip4, libzstd1, tzdata")
if(CUDAToolkit_FOUND)
  # Loaded only when a GPU is first used. The first name is NVIDIA's, the second Debian's.
  set(major ${CUDAToolkit_VERSION_MAJOR})
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", cuda-nvrtc-${major}-${CUDAToolkit_VERSION_MINOR} | libnvrtc${major}")
endif()
if(TARGET gpulua_mpi)
  # Only gpulua.mpi needs MPI, so the package suggests it and does not depend on it.
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", openmpi-bin")
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/without_mpi.cmake)
  file(WRITE ${CPACK_PROJECT_CONFIG_FILE}
       "set(SHLIBDEPS_EXECUTABLE dpkg-shlibdeps -xlibopenmpi3 -xlibopenmpi3t64 -xlibopenmpi40)\n")
endif()
include(CPack)
