-- From the root of a checkout: luarocks --lua-version=5.4 make scripts/gpulua-scm-1.rockspec
rockspec_format = "3.0"
package = "gpulua"
version = "scm-1"

-- `luarocks make` ignores this. For `luarocks install`, put the address of a repository here.
source = {url = "git+file:///usr/local/src/gpulua"}

description = {
  summary = "Scans, differences, gather and scatter for Lua, on a GPU or the CPU",
  detailed = "The module and the program. They can use an NVIDIA GPU if they are built where the CUDA Toolkit is.",
}

supported_platforms = {"linux"}
dependencies = {"lua >= 5.4, < 5.5"}
external_dependencies = {
  DLPACK = {header = "dlpack/dlpack.h"},
  EDIT = {header = "histedit.h"},
  FAST_FLOAT = {header = "fast_float/fast_float.h"},
  XXHASH = {header = "xxhash.h"},
  ZLIB = {header = "zlib.h"},
}

build = {
  type = "cmake",
  variables = {LUA_INCLUDE_DIR = "$(LUA_INCDIR)", GPULUA_INSTALL = "OFF", GPULUA_MPI = "OFF"},
  install_pass = false,
  install = {lib = {gpulua = "build.luarocks/gpulua.so"}, bin = {gpulua = "build.luarocks/gpulua"}},
  copy_directories = {"docs"},
}
