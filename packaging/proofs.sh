#!/usr/bin/env bash
# proofs.sh PROOF: what a user does on a fresh system. packaging/prove runs it inside one.
set -Eeuo pipefail
trap 'echo "proofs.sh:$LINENO: failed: $BASH_COMMAND" >&2' ERR
export DEBIAN_FRONTEND=noninteractive
debs=/mnt/packages/deb
cd

apt_get() {
  apt-get -qq -y --no-install-recommends "$@" >/dev/null
}

use_ccache() {
  [[ -d /mnt/ccache ]] || return 0
  apt_get install ccache
  export CCACHE_DIR=/mnt/ccache CCACHE_BASEDIR=$HOME CCACHE_NOHASHDIR=1 CMAKE_CXX_COMPILER_LAUNCHER=ccache
}

# build_example README [FLAGS...] builds the README's C program.
build_example() {
  local flags
  apt_get install gcc libc6-dev pkgconf
  awk '/^```$/ && inside { exit } inside; /^```c$/ { inside = 1 }' "$1" >example.c
  read -ra flags < <(pkg-config --cflags --libs tenon)
  cc example.c "${flags[@]}" "${@:2}" -o example
}

generate() {
  [[ -f model.gguf ]] || tenon convert /mnt/model -o model.gguf >&2
  tenon generate -m model.gguf -p 'The capital of France is' -n 16 --temp 0 | grep Paris
}

installed() {
  dpkg-query --show --showformat '${Package}\n'
}

# toggle_cuda INSTALL REMOVE: the plugin comes and goes, and the same text is generated throughout.
toggle_cuda() {
  local text
  text=$(generate)
  echo "$text"
  [[ $(tenon devices) != *libtenon-cuda* ]]
  $1
  tenon devices | grep 'not loaded: .*NVIDIA driver'
  [[ $(generate) == "$text" ]]
  ./example
  $2
  [[ $(tenon devices) != *libtenon-cuda* && $(generate) == "$text" ]]
}

add_cuda_deb() {
  installed >before
  apt-get -qq -y install "$debs"/libtenon1-plugin-cuda_*.deb >/dev/null
  [[ $(installed | grep -vxFf before) == libtenon1-plugin-cuda ]]
}

remove_cuda_deb() {
  apt_get remove libtenon1-plugin-cuda
  installed | diff before -
}

# use_debs FOLDER
use_debs() {
  # A plugin's author needs no more than this.
  apt_get install "$1"/{libtenon1,libtenon-formats1,libtenon-dev}_*.deb cmake gcc libc6-dev make
  build_example /usr/share/doc/libtenon-dev/README.md
  cmake -S /usr/share/doc/libtenon-dev/examples/plugin -B plugin >/dev/null
  cmake --build plugin >/dev/null
  apt_get install "$1"/{libtenon1-plugin-cpu,tenon}_*.deb
  ./example
  tenon conform plugin/libtenon-example.so --sample 200 | tail -n 1
}

prove_deb() {
  use_debs $debs
  if compgen -G "$debs/libtenon1-plugin-cuda_*.deb"; then
    toggle_cuda add_cuda_deb remove_cuda_deb
  else
    generate
  fi
  apt_get purge libtenon1
  [[ -z $(find /etc /usr -iname '*tenon*') ]]
}

# Debian stands in for a system that uses RPM, so this shows the files, and not the dependencies.
prove_rpm() {
  local rpms=/mnt/packages/rpm
  apt_get install libfmt9 libutf8proc2 rpm
  echo /usr/lib64 >/etc/ld.so.conf.d/lib64.conf
  rpm --install --nodeps $rpms/{libtenon1,libtenon-formats1,libtenon-devel,libtenon1-plugin-cpu,tenon}-[0-9]*."$(uname -m)".rpm
  PKG_CONFIG_PATH=/usr/lib64/pkgconfig build_example /usr/share/doc/libtenon-devel*/README.md
  ./example
  if compgen -G "$rpms/libtenon1-plugin-cuda-*.rpm"; then
    toggle_cuda "rpm --install --nodeps $rpms/libtenon1-plugin-cuda-*.rpm" "rpm --erase libtenon1-plugin-cuda"
  else
    generate
  fi
}

prove_tarball() {
  local prefix=/opt/anywhere
  mkdir $prefix
  tar --extract --file /mnt/packages/tarball/*.tar.gz --directory $prefix --strip-components 1
  PATH+=:$prefix/bin
  generate
  [[ $(ldd $prefix/bin/tenon $prefix/lib/tenon/*/*.so) != *'not found'* ]]
  PKG_CONFIG_PATH=$prefix/lib/pkgconfig build_example $prefix/share/doc/tenon/README.md -Wl,-rpath,$prefix/lib
  ./example
}

# The source package builds with no more than it declares.
prove_source() {
  use_ccache
  apt_get install dpkg-dev
  dpkg-source --no-check --extract $debs/tenon_*.dsc tenon-source
  apt_get build-dep --build-profiles pkg.tenon.nocuda ./tenon-source
  (cd tenon-source && dpkg-buildpackage --no-sign --build=binary --build-profiles=pkg.tenon.nocuda >../build.log)
  use_debs "$HOME"
  generate
}

prove_clone() {
  use_ccache
  apt_get install git
  git clone --quiet file:///mnt/tenon.git tenon
  tenon/scripts/quickstart
  # Offline, that would have run a small graph instead.
  ls tenon/build/models/*.gguf
  tenon/scripts/test
  cmake --install tenon/build >/dev/null
  ldconfig
  build_example tenon/README.md
  rm -rf tenon
  ./example
  generate
}

apt_get update
"prove_$1"
