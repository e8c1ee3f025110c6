# Shell functions that install packages and build the plugin. Source this file.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

apt_get() {
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2
}

is_installed() {
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

update_package_lists() {
  [ -n "${lists_are_fresh:-}" ] || apt_get update
  lists_are_fresh=1
}

# Succeeds if the package is installed or can be.
is_available() {
  is_installed "$1" && return
  update_package_lists
  apt-get -qq --simulate install "$1" >/dev/null 2>&1
}

install_missing() {
  local package missing=()
  for package; do
    is_installed "$package" || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  echo "Installing ${missing[*]}" >&2
  update_package_lists
  apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Sets $llvm to the newest supported major that the system's packages offer.
find_llvm() {
  for llvm in 22 21 20 19; do
    is_available "llvm-$llvm-dev" && return
  done
  echo "error: this system's packages have no LLVM 19 to 22; see docs/install.md" >&2
  return 1
}

# build_plugin MAJOR FOLDER [CMAKE OPTION...]
build_plugin() {
  install_missing cmake ninja-build g++ python3 "llvm-$1-dev" "clang-$1"
  CC="clang-$1" CXX="clang++-$1" cmake -S . -B "$2" -G Ninja --log-level=WARNING \
    -DLLVM_DIR="$("llvm-config-$1" --cmakedir)" "${@:3}"
  cmake --build "$2"
}

# install_test_packages MAJOR
install_test_packages() {
  install_missing "llvm-$1-tools" "lld-$1" "libclang-rt-$1-dev" libgtest-dev libopenblas-dev \
    libblas-dev libglm-dev libcglm-dev libeigen3-dev qemu-user csmith libcsmith-dev ccache \
    graphviz pkg-config meson git file dpkg-dev
  if [ "$1" = 22 ]; then
    install_missing flang-22 mlir-22-tools libomp-22-dev
  fi
}

# The libraries that the programs in utils/ include.
install_library_packages() {
  install_missing libeigen3-dev libarmadillo-dev libxsmm-dev libopenblas-dev libglm-dev \
    libcglm-dev libomp-22-dev libstb-dev libxxhash-dev libsimde-dev
}
