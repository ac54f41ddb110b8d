# The libraries see Lua's headers alone, and take Lua itself from the process that they are in.
if(GPULUA_PROGRAM)
  find_package(Lua 5.4 EXACT REQUIRED)
elseif(NOT LUA_INCLUDE_DIR)
  find_package(Lua 5.4 EXACT QUIET)
endif()
if(NOT LUA_INCLUDE_DIR)
  message(FATAL_ERROR "gpulua needs the headers of Lua 5.4: install them, or set LUA_INCLUDE_DIR to their folder")
endif()

file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.c task/*.c embed/*.c)
file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS gpulua/*.lua)
add_library(gpulua_binding OBJECT ${binding_sources})
gpulua_embed(gpulua_binding lua_files BASE ${CMAKE_CURRENT_SOURCE_DIR}/gpulua ${lua_sources})
target_include_directories(gpulua_binding PUBLIC .)
target_include_directories(gpulua_binding SYSTEM PUBLIC ${LUA_INCLUDE_DIR})
target_link_libraries(gpulua_binding PUBLIC gpulua_array gpulua_io gpulua_pool_objects)

set(everything gpulua_binding gpulua_pool_objects)
gpulua_shared_library(gpulua_shared gpulua gpulua ${everything})
gpulua_static_library(gpulua_static static gpulua ${everything})

# The module is the shared library under a second name, so a process that asks for both loads one.
file(CREATE_LINK libgpulua.so.1 ${PROJECT_BINARY_DIR}/gpulua.so SYMBOLIC)
add_custom_target(gpulua_module)
add_dependencies(gpulua_module gpulua_shared)

if(GPULUA_PROGRAM)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(gpulua_libedit REQUIRED IMPORTED_TARGET libedit)
  file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
  add_executable(gpulua ${cli_sources})
  target_link_libraries(gpulua PRIVATE ${everything} ${LUA_LIBRARIES} PkgConfig::gpulua_libedit)
  # C modules take Lua's functions and gpulua's from the program, even where Lua is linked statically.
  set_target_properties(gpulua PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
