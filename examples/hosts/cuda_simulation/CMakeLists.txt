cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "The GPUs to compile for; newer ones compile its PTX")
project(cuda_simulation LANGUAGES C CUDA)

find_package(gpulua REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)

add_executable(cuda_simulation main.cu)
target_include_directories(cuda_simulation PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(cuda_simulation PRIVATE gpulua::gpulua ${LUA_LIBRARIES})
