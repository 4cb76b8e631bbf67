# shellcheck shell=bash disable=SC2034
# What the other scripts share: the Debian packages that Tenon needs, and how to build it.

build_packages=(
  build-essential cmake ninja-build pkg-config
  libcli11-dev libdlpack-dev libfmt-dev libhwy-dev libpcre2-dev libutf8proc-dev libxxhash-dev
  nlohmann-json3-dev
)
test_packages=(
  abigail-tools bash-completion binutils clang groff-base
  libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev
)
lint_packages=(clang-format clang-tidy git python3-venv shellcheck)
sanitizer_packages=(clang libclang-rt-dev llvm)
download_packages=(ca-certificates curl)

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Installs those of the named packages that are missing. With none missing it needs no network.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Tenon needs the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# configure DIRECTORY [CMAKE OPTIONS...]. A directory that is already set up keeps its generator.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S . -B "$@"
}

# build TARGET
build() {
  cmake --build build --parallel "$(nproc)" --target "$1"
}

# build_sanitized DIRECTORY SANITIZERS TARGETS... It uses Clang, which has libFuzzer.
build_sanitized() {
  # Clang 14 guesses the size of a plugin's thread-local storage, and its leak check then crashes.
  export ASAN_OPTIONS=intercept_tls_get_addr=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
  export LSAN_OPTIONS="suppressions='$PWD/tests/foreign_leaks.txt':print_suppressions=0"
  install_packages "${build_packages[@]}" "${test_packages[@]}" "${sanitizer_packages[@]}"
  CC=clang CXX=clang++ configure "$1" -DTENON_SANITIZE="$2" -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS='-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS'
  cmake --build "$1" --parallel "$(nproc)" --target "${@:3}"
}
