# Defines gpulua::gpulua, gpulua::static and, if built with the CUDA Toolkit, gpulua::pool.
# None of them links Lua: the host names its own, after these.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
# Only gpulua::static needs it.
find_package(ZLIB QUIET)
include(${CMAKE_CURRENT_LIST_DIR}/gpulua-targets.cmake)
