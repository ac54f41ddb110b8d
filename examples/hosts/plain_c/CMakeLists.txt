cmake_minimum_required(VERSION 3.18)
project(plain_c LANGUAGES C)

find_package(gpulua REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)

add_executable(plain_c main.c)
target_include_directories(plain_c PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(plain_c PRIVATE gpulua::gpulua ${LUA_LIBRARIES})
