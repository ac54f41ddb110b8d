# gpulua/mpi.so. Nothing else links MPI.
if(GPULUA_MPI)
  find_package(MPI 3 QUIET COMPONENTS C)
endif()
if(NOT GPULUA_MPI OR NOT MPI_C_FOUND)
  message(STATUS "gpulua: no MPI, so this build has no gpulua.mpi")
  return()
endif()

file(GLOB mpi_sources CONFIGURE_DEPENDS *.c)
file(GLOB mpi_lua CONFIGURE_DEPENDS *.lua)
add_library(gpulua_mpi MODULE ${mpi_sources})
gpulua_embed(gpulua_mpi mpi_files ${mpi_lua})
target_include_directories(gpulua_mpi PRIVATE ..)
target_include_directories(gpulua_mpi SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(gpulua_mpi PRIVATE gpulua_shared gpulua_io MPI::MPI_C)
target_link_options(gpulua_mpi PRIVATE ${gpulua_never_unload} LINKER:-z,undefs)
set_target_properties(gpulua_mpi PROPERTIES PREFIX "" OUTPUT_NAME mpi INSTALL_RPATH "$ORIGIN/../../.."
                      INSTALL_RPATH_USE_LINK_PATH ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules/gpulua)
