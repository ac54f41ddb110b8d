# Refuses the systems on which gpulua would fail to build, or would build and then go wrong.

# gpulua_require(HEADER CONDITION MESSAGE...): the condition is a constant expression of C.
function(gpulua_require header condition)
  set(folder ${PROJECT_BINARY_DIR}/requirements)
  file(WRITE ${folder}/check.c "#include <${header}>\n_Static_assert(${condition}, \"\");\n")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(gpulua_holds ${folder} ${folder}/check.c CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${LUA_INCLUDE_DIR}")
  if(NOT gpulua_holds)
    message(FATAL_ERROR "gpulua needs " ${ARGN})
  endif()
endfunction()

function(gpulua_check_c_library)
  set(LUA_INCLUDE_DIR "")
  gpulua_require(stdio.h __GLIBC__ "the GNU C library (glibc), and this compiler uses another, such as musl")
endfunction()

# Sets gpulua_sleef to the library, on the processors for which it is used.
function(gpulua_find_sleef)
  set(gpulua_sleef "" PARENT_SCOPE)
  if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    return()
  endif()
  find_path(SLEEF_INCLUDE_DIR sleef.h)
  find_library(SLEEF_LIBRARY sleef)
  if(NOT SLEEF_INCLUDE_DIR OR NOT SLEEF_LIBRARY)
    message(FATAL_ERROR "gpulua needs SLEEF: install it (libsleef-dev), or set SLEEF_INCLUDE_DIR and SLEEF_LIBRARY")
  endif()
  set(gpulua_sleef ${SLEEF_LIBRARY} PARENT_SCOPE)
endfunction()

function(gpulua_check_lua)
  if(NOT LUA_INCLUDE_DIR)
    message(FATAL_ERROR "gpulua needs the headers of Lua 5.4: install them, or set LUA_INCLUDE_DIR to their folder")
  endif()
  set(remedy ". Set LUA_INCLUDE_DIR to the headers of one, in place of ${LUA_INCLUDE_DIR}")
  gpulua_require(lua.h "LUA_VERSION_NUM == 504" "a Lua 5.4, whose bytecode it reads" "${remedy}")
  gpulua_require(lua.h "sizeof(lua_Integer) == 8 && LUA_FLOAT_TYPE == LUA_FLOAT_DOUBLE"
                 "a Lua with 64-bit integers and doubles, so without LUA_32BITS" "${remedy}")
  gpulua_require(lua.h "LUA_VERSION_RELEASE_NUM >= 50404"
                 "a Lua 5.4.4 or later, which lets it tell when a finalizer is running" "${remedy}")
endfunction()
