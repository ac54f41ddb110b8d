find_package(Lua 5.4 EXACT REQUIRED)
find_package(MPI 3 REQUIRED QUIET COMPONENTS C)

add_library(spec_mpi MODULE host.c)
target_include_directories(spec_mpi SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(spec_mpi PRIVATE gpulua_flags MPI::MPI_C)
target_link_options(spec_mpi PRIVATE ${gpulua_never_unload})
set_target_properties(spec_mpi PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules)
