cmake_minimum_required(VERSION 3.18)
project(thread_pool LANGUAGES C)

find_package(gpulua REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)
find_package(Threads REQUIRED)

add_executable(thread_pool main.c)
target_include_directories(thread_pool PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(thread_pool PRIVATE gpulua::gpulua ${LUA_LIBRARIES} Threads::Threads)
