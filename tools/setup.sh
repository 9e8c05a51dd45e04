# shellcheck shell=bash disable=SC2034
# What tg needs from the system, for tools/dev and .ci/run.

# Each need is "DEBIAN-PACKAGE PROBE ARGUMENT". It is met when `has_PROBE ARGUMENT` succeeds.
build_needs=(
  "g++ command ${CXX:-c++}"
  "cmake command cmake"
  "ninja-build command ninja"
  "ccache command ccache"
  "catch2 header catch2/catch.hpp catch2/catch_test_macros.hpp"
  "llvm-22-dev llvm 22"
  "libboost1.81-dev header boost/dll/shared_library.hpp"
  "libcli11-dev header CLI/CLI.hpp"
  "libexif-dev header libexif/exif-data.h"
  "libfmt-dev header fmt/core.h"
  "libjpeg-dev header jpeglib.h"
  "libpng-dev header png.h"
  "libxxhash-dev header xxhash.h"
  "libzstd-dev header zstd.h"
  "nlohmann-json3-dev header nlohmann/json.hpp"
  "zlib1g-dev header zlib.h"
)
amd_and_intel_needs=(
  "liblld-22-dev llvm 22 lld/Common/Driver.h"
  "libze-dev header level_zero/ze_api.h"
)
portable_gpu_needs=(
  "opencl-c-headers header CL/cl.h"
  "libvulkan-dev header vulkan/vulkan.h"
  "glslang-dev header glslang/Public/resource_limits_c.h"
  "spirv-tools header spirv-tools/optimizer.hpp"
)
onnx_needs=(
  "libonnx-dev header onnx/onnx.proto"
  "libprotobuf-dev header google/protobuf/message_lite.h"
  "protobuf-compiler command protoc"
)
models_needs=(
  "libcurl4-openssl-dev header curl/curl.h"
  "libpcre2-dev header pcre2.h"
  "libsndfile1-dev header sndfile.h"
  "libsoxr-dev header soxr.h"
  "libssl-dev header openssl/evp.h"
  "libutf8proc-dev header utf8proc.h"
)
mpi_needs=("libopenmpi-dev command mpicc" "openmpi-bin command mpirun")
data_needs=("dataset-fashion-mnist file /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
package_needs=("dpkg-dev command dpkg-shlibdeps" "file command file")
test_needs=(
  "${package_needs[@]}"
  "${data_needs[@]}"
  "${amd_and_intel_needs[@]}"
  "${portable_gpu_needs[@]}"
  "${onnx_needs[@]}"
  "${models_needs[@]}"
  "${mpi_needs[@]}"
  "abigail-tools command abidiff"
  "git command git"
  "procps command pgrep"
  "python3 command python3"
  "clang-22 command clang++-22"
  "libamdhip64-dev header hip/hip_runtime_api.h"
  "libboost-context1.81-dev library libboost_context.so"
  "intel-opencl-icd command ocloc"
  "spirv-headers header spirv/unified1/spirv.hpp"
  "pocl-opencl-icd file /etc/OpenCL/vendors/pocl.icd"
  "ocl-icd-libopencl1 library libOpenCL.so.1"
  "mesa-vulkan-drivers library libvulkan_lvp.so"
  "vulkan-validationlayers library libVkLayer_khronos_validation.so"
  "locales file /usr/share/i18n/locales/de_DE"
  "pkgconf command pkg-config"
)
fuzz_needs=(
  "${onnx_needs[@]}"
  "${models_needs[@]}"
  "clang-22 command clang++-22"
  "libclang-rt-22-dev file /usr/lib/llvm-22/lib/clang/22/include/fuzzer/FuzzedDataProvider.h"
)
slow_test_needs=("espeak-ng command espeak-ng" "oclgrind command oclgrind")
cross_needs=(
  "g++-aarch64-linux-gnu command aarch64-linux-gnu-g++"
  "g++-mingw-w64-x86-64-posix command x86_64-w64-mingw32-g++-posix"
  "libz-mingw-w64-dev file /usr/x86_64-w64-mingw32/include/zlib.h"
  "qemu-user command qemu-aarch64"
  "wine command wine"
  "wine64 file /usr/lib/wine/wine64"
)
# Debian's builds for AArch64, which are only unpacked.
aarch64_packages=(
  libexif12 libexif-dev libjpeg62-turbo libjpeg62-turbo-dev libpng16-16 libpng-dev zlib1g zlib1g-dev
)
lint_needs=(
  "clang-format-22 command clang-format-22"
  "clang-tidy-22 command clang-tidy-22"
  "python3-venv python ensurepip"
  "shellcheck command shellcheck"
)

# What Debian 12 lacks, from conda-forge. Their dependencies are not installed, so that no other C++
# runtime comes in CMake's way: list each package that is needed.
conda_packages=(
  cuda-cudart-dev_linux-64=13.0.96
  cuda-driver-dev_linux-64=13.0.96
  cuda-nvcc-tools=13.0.88
  cuda-nvrtc=13.0.88
  cuda-nvrtc-dev=13.0.88
  dlpack=1.3
  glslang=16.6.0
  libvulkan-headers=1.4.341.0
  onnx=1.21.0
  spirv-tools=2026.4
  webgpu-headers=0.0.0.2024.11.12
  wgpu-native=27.0.4
)

# It runs the kernels of the stand-in for Level Zero, in a folder of its own with its dependencies.
intel_packages=(intel-opencl-rt=2026.2.0)

# The slow tests of sm_70 need these, since CUDA 13 dropped it.
cuda_12_packages=(cuda-nvcc-tools=12.9.86 cuda-nvrtc=12.9.86)

# The slow tests pass files to and from these, which are from conda-forge too.
python_packages=(
  python=3.12 huggingface_hub=1 numpy=2 onnx=1.21 "onnxruntime=1.*=*cpu" pillow=12 pytorch-cpu=2.10
  safetensors=0.8 "torchvision=0.*=cpu*" ultralytics=8 diffusers=0 timm=1 transformers=5
)

# What `tools/dev bench` compares tg with.
peer_packages=(
  python=3.12 gguf=0 jax=0 "jaxlib=0.*=cpu*" "llama.cpp=*=cpu*" numpy=2 onnx=1.21 "onnxruntime=1.*=*cpu"
  pytorch-cpu=2.10 "torchvision=0.*=cpu*" transformers=5
)
# PyTorch brings MKL, which is slow on AMD's processors, so NumPy has a folder of its own.
openblas_peer_packages=(python=3.12 numpy=2 "libblas=*=*openblas")

has_command() { command -v "$1" >/dev/null; }
has_file() { [[ -e $1 ]]; }
has_library() { [[ $(PATH=$PATH:/sbin ldconfig -p 2>/dev/null) == *"$1 "* ]]; }
has_python() { python3 -c "import $1" 2>/dev/null; }

# Any one of the headers will do.
has_header() {
  local header
  for header; do
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" |
      ${CXX:-c++} -E -x c++ - &>/dev/null && return
  done
  return 1
}

# has_llvm MAJOR [HEADER]
has_llvm() {
  local config
  for config in "llvm-config-$1" llvm-config; do
    [[ $("$config" --version 2>/dev/null) == "$1".* ]] &&
      has_file "$("$config" --includedir)/${2:-llvm/IR/Module.h}" && return
  done
  return 1
}

cores() { nproc 2>/dev/null || getconf _NPROCESSORS_ONLN; }

is_debian_12() {
  grep -qx ID=debian /etc/os-release 2>/dev/null && grep -qx 'VERSION_ID="12"' /etc/os-release
}

# Prints the package of each need that is not met.
missing() {
  local need words
  for need; do
    read -ra words <<<"$need"
    "has_${words[1]}" "${words[@]:2}" || echo "${words[0]}"
  done
}

# LLVM 22 is in Debian 12's security suite, which an installed system has, but debootstrap leaves out.
# Prints the line that adds it, from beside the system's own mirror, or fails if it is there.
security_source() {
  local sources mirror
  # shellcheck disable=SC2016  # apt fills these in
  sources=$(apt-get indextargets --format '$(CODENAME) $(REPO_URI)')
  mirror=$(sed -n '/^bookworm /{s///p;q}' <<<"$sources")
  [[ $sources != *bookworm-security* && -n $mirror ]] &&
    echo "deb ${mirror%/}-security bookworm-security main"
}

# require NEED...: installs what is missing, or lists it and fails.
require() {
  [[ -z ${TG_SKIP_SETUP-} ]] || return 0
  local packages source as_root=(env DEBIAN_FRONTEND=noninteractive)
  local sources_file=/etc/apt/sources.list.d/debian-security.list
  read -ra packages <<<"$(missing "$@" | tr '\n' ' ')"
  ((${#packages[@]})) || return 0
  if ! is_debian_12; then
    echo "Install what Debian calls: ${packages[*]}" >&2
    echo "If you have these where only CMake finds them, set TG_SKIP_SETUP=1." >&2
    return 1
  fi
  if (($(id -u) != 0)); then
    if ! has_command sudo; then
      echo "Run this as root first: apt-get update && apt-get install ${packages[*]}" >&2
      return 1
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  echo "Installing ${packages[*]}" >&2
  # A broken source of someone else's need not stop us.
  "${as_root[@]}" apt-get -q update >&2 || true
  if [[ ${packages[*]} == *-22* ]] && source=$(security_source); then
    echo "Adding Debian's security suite, which has LLVM 22, as $sources_file" >&2
    "${as_root[@]}" tee -a "$sources_file" <<<"$source" >&2
    "${as_root[@]}" apt-get -q update >&2 || true
  fi
  "${as_root[@]}" apt-get -q install --yes --no-remove --no-install-recommends "${packages[@]}" >&2
}

# conda_create FOLDER OPTION PACKAGE...: fills the folder, or says what to do and fails.
conda_create() {
  [[ -z ${TG_SKIP_SETUP-} ]] || return 0
  local list=$1/tg-packages.txt packages=("${@:3}") tool
  [[ $(cat "$list" 2>/dev/null) != "${packages[*]}" ]] || return 0
  for tool in micromamba mamba conda; do
    has_command "$tool" || continue
    echo "Installing ${packages[*]} in $1" >&2
    "$tool" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge ${2:+"$2"} \
      "${packages[@]}" >&2 || return
    echo "${packages[*]}" >"$list"
    return
  done
  echo "These come from conda-forge: ${packages[*]}" >&2
  echo "To get them, put micromamba, mamba or conda on the PATH, and run this again." >&2
  return 1
}

# require_aarch64 FOLDER. apt keeps lists of its own there, so the system gains no architecture.
require_aarch64() (
  [[ -z ${TG_SKIP_SETUP-} ]] || return 0
  local list=$1/tg-packages.txt libraries=$1/usr/lib/aarch64-linux-gnu package
  [[ $(cat "$list" 2>/dev/null) != "${aarch64_packages[*]}" ]] || return 0
  local apt=(apt-get -q -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$1/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$1/apt")
  mkdir -p "$1/apt/lists/partial" && cd "$1/apt" || return
  "${apt[@]}" update >&2 || true
  "${apt[@]}" download "${aarch64_packages[@]}" >&2 || return
  for package in ./*.deb; do dpkg-deb --extract "$package" "$1" || return; done
  # zlib lies in /lib, and its link names that from the root.
  cp -a "$1"/lib/aarch64-linux-gnu/libz.so.* "$libraries" && ln -sf libz.so.1 "$libraries/libz.so" &&
    rm -r "$1/apt" && echo "${aarch64_packages[*]}" >"$list"
)

require_conda() { conda_create "$1" --no-deps "${conda_packages[@]}"; }
require_cuda_12() { conda_create "$1" --no-deps "${cuda_12_packages[@]}"; }
require_intel() { conda_create "$1" "" "${intel_packages[@]}"; }
require_python() { conda_create "$1" "" "${python_packages[@]}"; }
