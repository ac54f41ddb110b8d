# shellcheck shell=bash
# What scripts/build, scripts/run and scripts/test share: finding what is missing, installing it, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath -m "${GPULUA_BUILD_DIR:-$root/build}")
# shellcheck disable=SC2034 # for the scripts that source this file
build_packages=(gcc g++ libc6-dev cmake ninja-build pkg-config liblua5.4-dev libxxhash-dev zlib1g-dev libedit-dev
  libdlpack-dev libsleef-dev libfast-float-dev libdragonbox-dev)
# For .npz, .zst and time zones, at run time. The names of the libraries' other packages vary by release.
# shellcheck disable=SC2034
optional_packages=(libzip-dev libzstd-dev tzdata)

say() { echo "gpulua: $*" >&2; }

has_command() { command -v "$1" >/dev/null; }

has_header() { echo "#include <$1>" | "${CC:-cc}" -E - >/dev/null 2>&1; }

# Dragonbox has its version in the folder's name.
has_cpp_folder() { compgen -G "/usr/include/$1*" >/dev/null || compgen -G "/usr/local/include/$1*" >/dev/null; }

# Whether what a Debian package provides is here, however it was installed.
has_package() {
  case $1 in
    gcc) has_command "${CC:-cc}" ;;
    g++) has_command "${CXX:-c++}" ;;
    libfast-float-dev) has_cpp_folder fast_float ;;
    libdragonbox-dev) has_cpp_folder dragonbox ;;
    libc6-dev) has_header stdio.h ;;
    ninja-build) has_command ninja ;;
    liblua5.4-dev) has_header lua5.4/lua.h || has_header lua.h ;;
    libxxhash-dev) has_header xxhash.h ;;
    zlib1g-dev) has_header zlib.h ;;
    libzip-dev) has_header zip.h ;;
    libzstd-dev) has_header zstd.h ;;
    libedit-dev) has_header histedit.h ;;
    libcmocka-dev) pkg-config --exists cmocka 2>/dev/null ;;
    libdlpack-dev) has_header dlpack/dlpack.h ;;
    libsleef-dev) has_header sleef.h ;;
    tzdata) [[ -e /usr/share/zoneinfo/Europe/Paris ]] ;;
    libopenmpi-dev) has_command mpicc ;;
    openmpi-bin) has_command mpirun ;;
    dpkg-dev) has_command dpkg-shlibdeps ;;
    lua-busted) has_command busted ;;
    lua-check) has_command luacheck ;;
    python3-numpy) /usr/bin/python3 -c 'import numpy' 2>/dev/null || python3 -c 'import numpy' 2>/dev/null ;;
    *) has_command "$1" ;;
  esac
}

# Installs those of the Debian packages that are missing; where it cannot, lists them and fails.
require_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    has_package "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  if ! has_command apt-get || ! has_command "${as_root[0]:-apt-get}"; then
    say "please install these (by their Debian names), then run this again: ${missing[*]}"
    return 1
  fi
  say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq >&2 </dev/null || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2 </dev/null && return
  say "could not install: ${missing[*]}"
  return 1
}

# The lock lets several of these scripts start at once on one build folder.
locked_cmake() { mkdir -p "$build" && flock --close "$build/.lock" cmake "$@"; }
