find_package(Lua 5.4 EXACT REQUIRED)

add_executable(spec_host main.c)
target_include_directories(spec_host SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
target_include_directories(spec_host PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
target_link_libraries(spec_host PRIVATE gpulua_flags ${LUA_LIBRARIES})
add_dependencies(spec_host gpulua_module)
# The specs look for it beside the program.
set_target_properties(spec_host PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
