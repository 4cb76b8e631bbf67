# rpmbuild --without cuda leaves the CUDA plugin out. With it, the headers of CUDA 12.4 or later
# must be installed; NVIDIA's packages of them have no name that lasts from version to version.
%bcond_without cuda

%global plugin_dir %{_libdir}/tenon/backends1
# Nothing links a plugin.
%global __provides_exclude_from ^%{plugin_dir}/.*$

%global about %{expand:
Tenon compiles graphs of tensor operations and runs them on whichever backends
are installed. It has a stable C ABI, and reports every failure as an error
value.}

Name:           tenon
Version:        1.0.0
Release:        1%{?dist}
Summary:        Command that runs and converts language models
License:        MIT
Source0:        tenon-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cmake >= 3.25
BuildRequires:  cmake(CLI11)
BuildRequires:  cmake(dlpack)
BuildRequires:  cmake(fmt)
BuildRequires:  cmake(nlohmann_json)
BuildRequires:  gcc-c++ >= 12
BuildRequires:  ninja-build
BuildRequires:  pkgconfig(libhwy)
BuildRequires:  pkgconfig(libpcre2-8) >= 10.40
BuildRequires:  pkgconfig(libutf8proc)
%if %{with cuda}
BuildRequires:  pkgconfig(libxxhash)
%endif

Requires:       libtenon-formats1%{?_isa} >= %{version}
Requires:       libtenon1%{?_isa} >= %{version}
Requires:       libtenon1-plugin-cpu%{?_isa}
Suggests:       libtenon1-plugin-cuda%{?_isa}

%description %{about}

This package has the tenon command. It generates text with GGUF models,
converts Hugging Face folders, quantizes, merges LoRA adapters, and lists and
checks backends.

%package -n libtenon1
Summary:        Tensor runtime whose backends are plugins
Recommends:     libtenon1-plugin-cpu%{?_isa}
Suggests:       libtenon1-plugin-cuda%{?_isa}

%description -n libtenon1 %{about}

This package has the library that apps link. It finds the backends at run time,
and has no kernels of its own.

%package -n libtenon-formats1
Summary:        Tenon's library for GGUF and safetensors files
Requires:       libtenon1%{?_isa} >= %{version}

%description -n libtenon-formats1 %{about}

This package has the library that reads and writes GGUF files and reads
safetensors files.

%package -n libtenon-devel
Summary:        Development files for Tenon
Requires:       libtenon-formats1%{?_isa} = %{version}-%{release}
Requires:       libtenon1%{?_isa} = %{version}-%{release}

%description -n libtenon-devel %{about}

This package has the C and C++ headers for apps and for plugins, the files for
CMake and pkg-config, the manual and the examples. They need no CUDA.

%package -n libtenon1-plugin-cpu
Summary:        Tenon's backend for CPUs
Requires:       libtenon1%{?_isa}

%description -n libtenon1-plugin-cpu %{about}

This package has the plugin for CPUs. It picks SSE4, AVX2, AVX-512 or NEON
kernels at run time.

%if %{with cuda}
%package -n libtenon1-plugin-cuda
Summary:        Tenon's backend for NVIDIA GPUs
Requires:       libtenon1%{?_isa}
Recommends:     (libnvrtc.so.13()(64bit) or libnvrtc.so.12()(64bit))

%description -n libtenon1-plugin-cuda %{about}

This package has the plugin for NVIDIA GPUs from sm_75 on. It needs NVIDIA's
driver, 550 or later, and NVRTC from CUDA 12.4 or later, which compiles its
kernels. It opens both at run time, so they can come from any source. Without
them apps use the other backends, and "tenon devices" says why.
%endif

%prep
%autosetup

%build
%set_build_flags
# The kernels are tuned for Release's -O3.
cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_SKIP_INSTALL_RPATH=ON \
  -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
  -DTENON_TESTS=OFF -DTENON_CUDA=%{?with_cuda:REQUIRED}%{!?with_cuda:OFF}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build

%check
LD_LIBRARY_PATH=build/lib build/bin/tenon conform --device cpu --strict --sample 200

%post -n libtenon1 -p /sbin/ldconfig
%postun -n libtenon1 -p /sbin/ldconfig
%post -n libtenon-formats1 -p /sbin/ldconfig
%postun -n libtenon-formats1 -p /sbin/ldconfig

%files
%{_bindir}/tenon
%{_datadir}/bash-completion/
%{_datadir}/fish/
%{_datadir}/zsh/
%{_mandir}/man1/tenon.1*

%files -n libtenon1
%license LICENSE
%{_libdir}/libtenon.so.1*
%dir %{_libdir}/tenon
%dir %{plugin_dir}

%files -n libtenon-formats1
%{_libdir}/libtenon-formats.so.1*

%files -n libtenon-devel
%doc *.md docs examples
%{_includedir}/tenon/
%{_libdir}/cmake/Tenon/
%{_libdir}/libtenon-formats.so
%{_libdir}/libtenon.so
%{_libdir}/pkgconfig/tenon-formats.pc
%{_libdir}/pkgconfig/tenon.pc

%files -n libtenon1-plugin-cpu
%{plugin_dir}/libtenon-cpu.so

%if %{with cuda}
%files -n libtenon1-plugin-cuda
%{plugin_dir}/libtenon-cuda.so
%endif

%changelog
* Mon Jan 04 2027 The Tenon authors <tenon@example.org> - 1.0.0-1
- First release.
