cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "The GPUs to compile for; newer ones compile its PTX")
project(particles LANGUAGES C CUDA)

find_package(gpulua REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)

add_executable(particles main.cu)
target_compile_features(particles PRIVATE cuda_std_17)
target_include_directories(particles PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(particles PRIVATE gpulua::gpulua ${LUA_LIBRARIES})
