find_package(Lua 5.4 EXACT REQUIRED)

# The binding sees Lua's headers alone: the module takes Lua itself from the process that loads it.
file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.c task/*.c)
file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS gpulua/*.lua)
add_library(gpulua_binding OBJECT ${binding_sources})
gpulua_embed(gpulua_binding lua_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/gpulua ${lua_sources})
target_include_directories(gpulua_binding PUBLIC .)
target_include_directories(gpulua_binding SYSTEM PUBLIC ${LUA_INCLUDE_DIR})
target_link_libraries(gpulua_binding PUBLIC gpulua_array gpulua_io)

add_library(gpulua_module MODULE)
target_link_libraries(gpulua_module PRIVATE gpulua_binding)
# Worker threads outlive the Lua state that started them, so their code must never be unloaded.
target_link_options(gpulua_module PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
set_target_properties(gpulua_module PROPERTIES OUTPUT_NAME gpulua PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                                                                            ${PROJECT_BINARY_DIR})

find_package(PkgConfig REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(gpulua ${cli_sources})
target_link_libraries(gpulua PRIVATE gpulua_binding ${LUA_LIBRARIES} PkgConfig::libedit)
# C modules take Lua's functions from the program, even where Lua is linked statically.
set_target_properties(gpulua PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
