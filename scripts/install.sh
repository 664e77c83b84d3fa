# shellcheck shell=bash
# Installers for what the tests need, sourced from the root of the repository. Each install_* function succeeds if
# its driver or tool is there when it returns, and changes nothing if that was there already.

intel_version=2026.2.1
nvrtc_version=13.0.88
vulkan_packages=(mesa-lavapipe=26.2.3 libvulkan-loader=1.4.341.0 vulkan-validation-layers=1.4.341.0 spirv-tools=2026.4)
drivers=${CARGO_TARGET_DIR:-$PWD/target}/drivers
apt_is_fresh=false

# Prints a command with the seconds since the script began, and runs it.
step() {
    printf '\n==> [%d s] %s\n' "$SECONDS" "$*"
    "$@"
}

has() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif [[ -t 0 ]]; then
        sudo "$@"
    else
        sudo -n "$@"
    fi
}

apt_refresh() {
    has apt-get || return 1
    $apt_is_fresh || as_root apt-get update -qq || return 1
    apt_is_fresh=true
}

apt_install() {
    apt_refresh || return 1
    echo "Installing $*"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# conda_install FOLDER ARGUMENTS...: makes an environment of conda-forge's packages, unless the same one is there.
conda_install() {
    local home=$1
    shift
    [[ -f $home/.arguments && $(<"$home/.arguments") == "$*" ]] && return
    if ! has micromamba; then
        echo "micromamba is needed to install $*" >&2
        return 1
    fi
    echo "Installing $* in $home"
    rm -rf "$home"
    micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge "$@" >/dev/null &&
        echo "$*" >"$home/.arguments"
}

# Adds lavapipe to the machine's own drivers, and offers the validation layer. Distributions' lavapipe is often too old.
install_vulkan() {
    [[ $(uname -sm) == "Linux x86_64" ]] || return 1
    local home=$drivers/vulkan
    conda_install "$home" "${vulkan_packages[@]}" || return 1
    # Only these libraries go on the search path. The layer needs its own libstdc++, which also serves every older
    # library, and a process keeps the first that it loads. The same goes for lavapipe's XCB libraries, in a process that
    # also uses OpenGL.
    mkdir -p "$home/exposed" || return 1
    ln -sf "$home"/lib/{libvulkan.so.1,libstdc++.so.6,libxcb{,-dri3,-present}.so.?} "$home/exposed/" || return 1
    sed "s|\"libVkLayer_|\"$home/lib/libVkLayer_|" "$home/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json" \
        >"$home/exposed/validation.json" || return 1
    export LD_LIBRARY_PATH=$home/exposed${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export VK_LAYER_PATH=$home/exposed VK_ADD_DRIVER_FILES=$home/share/vulkan/icd.d/lvp_icd.x86_64.json
}

# Call this after install_vulkan, which brings a version that knows every extension that Falx uses.
install_spirv_tools() {
    local home=$drivers/vulkan
    [[ -x $home/bin/spirv-val ]] || { has spirv-val || apt_install spirv-tools; return; }
    mkdir -p "$home/tools" && ln -sf "$home"/bin/spirv-{val,dis} "$home/tools/" || return 1
    export PATH=$home/tools:$PATH
}

# Unpacks AMD's driver from Debian 12's backports, and sets radv_folder to the folder that holds it. Debian 12's own
# lacks maximal reconvergence. Nothing of it is installed, so no test finds it by itself.
install_radv() {
    [[ $(uname -sm) == "Linux x86_64" ]] && has apt-get || return 1
    local home=$drivers/radv
    radv_folder=$home/root/usr/lib/x86_64-linux-gnu
    if [[ ! -f $radv_folder/libvulkan_radeon.so ]]; then
        echo "Installing RADV in $home"
        rm -rf "$home" && mkdir -p "$home"/{lists,cache/archives}/partial || return 1
        echo "deb http://deb.debian.org/debian bookworm-backports main" >"$home/sources.list"
        local apt=(apt-get -qq -o "Dir::Etc::SourceList=$home/sources.list" -o Dir::Etc::SourceParts=-
            -o "Dir::State::Lists=$home/lists" -o "Dir::Cache=$home/cache" -o "APT::Sandbox::User=$(id -un)") file
        "${apt[@]}" update && (cd "$home" && "${apt[@]}" download mesa-vulkan-drivers libdrm2 libdrm-amdgpu1) || return 1
        for file in "$home"/*.deb; do dpkg-deb --extract "$file" "$home/root" || return 1; done
    fi
    radv_loads || { apt_install libllvm15 libelf1 libexpat1 libwayland-client0 libx11-xcb1 libxshmfence1 \
        libxcb-{dri3-0,present0,randr0,shm0,sync1,xfixes0} && radv_loads; }
}

radv_loads() {
    [[ $(LD_LIBRARY_PATH=$radv_folder ldd "$radv_folder/libvulkan_radeon.so" 2>&1) != *"not found"* ]]
}

# install_rust FOLDER TARGET...: a compiler with the standard libraries of the host and of other targets.
install_rust() {
    local version=1.96.0 triple
    local packages=("rust=$version")
    for triple in "$(rustc --print host-tuple)" "${@:2}"; do packages+=("rust-std-$triple=$version"); done
    # The dependencies are a C compiler, and the machine has one.
    conda_install "$1" --no-deps "${packages[@]}"
}

install_graphviz() {
    has dot || apt_install graphviz
}

# An X server with Mesa, and the libraries that the `gl` feature and its test link.
install_opengl() {
    local packages=(xvfb xauth libgl1-mesa-dri libglx-mesa0 libgl-dev libx11-dev ocl-icd-opencl-dev) library
    if has dpkg; then
        dpkg -s "${packages[@]}" >/dev/null 2>&1 || apt_install "${packages[@]}" || return 1
    fi
    for library in GL OpenCL X11; do
        [[ -f $(cc -print-file-name="lib$library.so") ]] || return 1
    done
    has xvfb-run
}

# Call this after install_intel_runtime, since it adds PoCL to the folder of drivers which that function makes.
install_pocl() {
    [[ -f /etc/OpenCL/vendors/pocl.icd ]] || apt_install pocl-opencl-icd || return 1
    if [[ ${OCL_ICD_VENDORS:-} == "$drivers/all-icd" ]]; then
        cp /etc/OpenCL/vendors/pocl.icd "$OCL_ICD_VENDORS/machine-pocl.icd"
    fi
}

# Sets nvrtc_folder to the folder that holds the library.
install_nvrtc() {
    local home=$drivers/nvrtc
    if [[ ! -d $home/nvidia_cuda_nvrtc-$nvrtc_version.dist-info ]]; then
        python3 -m pip --version >/dev/null 2>&1 || apt_install python3-pip || return 1
        echo "Installing NVRTC $nvrtc_version in $home"
        rm -rf "$home"
        python3 -m pip install --quiet --disable-pip-version-check --target "$home" \
            "nvidia-cuda-nvrtc==$nvrtc_version" || return 1
    fi
    nvrtc_folder=$(dirname "$(find "$home" -name 'libnvrtc.so.*' | head -n 1)")
}

install_ocloc() {
    has ocloc && return
    # Later releases of Debian give ocloc a package of its own.
    apt_install intel-opencl-icd && { has ocloc || apt_install intel-ocloc; }
}

# llvm-spirv reads the bitcode of its own version of clang.
install_llvm_spirv() {
    local version
    for version in {14..29}; do
        has "llvm-spirv-$version" && has "clang-$version" && return
    done
    apt_refresh || return 1
    version=$(apt-cache search --names-only '^llvm-spirv-[0-9]+$' | sed 's/^llvm-spirv-//; s/ .*//' | sort -n | tail -1)
    [[ -n $version ]] && apt_install "clang-$version" "llvm-spirv-$version"
}

has_libclang() {
    compgen -G '/usr/lib/llvm-*/lib/libclang.so*' >/dev/null && compgen -G '/usr/lib/llvm-*/lib/clang/*/include' >/dev/null
}

# The `mpi` crate makes its bindings with libclang.
install_open_mpi() {
    { has mpicc && [[ $(mpirun --version 2>/dev/null) == *"Open MPI"* ]]; } ||
        apt_install libopenmpi-dev openmpi-bin || return 1
    has_libclang || apt_install libclang-dev
}

has_opencl_loader() {
    [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) == *libOpenCL.so.1* ]]
}

# Also points the OpenCL loader at the runtime, beside the drivers that it would have found anyway.
install_intel_runtime() {
    [[ $(uname -sm) == "Linux x86_64" ]] || return 1
    local home=$drivers/intel
    local records=("$home"/lib/python3*/site-packages/intel_opencl_rt-"$intel_version".dist-info/RECORD)
    if [[ ! -f ${records[0]} || ! -f $home/lib/libintelocl.so ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv || return 1
        echo "Installing Intel's OpenCL runtime $intel_version in $home (about 1 GB)"
        # It must be a virtual environment: pip --target loses the libraries.
        python3 -m venv --clear "$home" || return 1
        "$home/bin/python" -m pip install --quiet --disable-pip-version-check \
            "intel-opencl-rt==$intel_version" "intel-cmplr-lib-rt==$intel_version" || return 1
    fi
    if ! has_opencl_loader && ! apt_install ocl-icd-libopencl1; then
        export OPENCL_DYLIB_PATH=$home/lib/libOpenCL.so.1
    fi

    # icd/ lists this runtime alone, for running a program on it by hand. all-icd/ adds the machine's own drivers.
    local all=$drivers/all-icd own=${OCL_ICD_VENDORS:-/etc/OpenCL/vendors} file
    [[ $own -ef $all ]] && own=/etc/OpenCL/vendors
    mkdir -p "$drivers/icd" "$all" || return 1
    echo "$home/lib/libintelocl.so" >"$drivers/icd/intel.icd" || return 1
    rm -f "$all"/*.icd
    cp "$drivers/icd/intel.icd" "$all/" || return 1
    for file in "$own"/*.icd; do
        if [[ -f $file ]] && ! grep -q libintelocl "$file"; then
            cp "$file" "$all/machine-${file##*/}"
        fi
    done
    export OCL_ICD_VENDORS=$all
}
