// A plugin that claims float32 matrix products, and hands them to its vendor's own routine. All
// else is compiled as C. It computes in host memory, so the SDK has its allocator and launcher.
#include <memory>
#include <tg/sdk/blob.hpp>
#include <tg/sdk/entry.hpp>
#include <tg/sdk/host_device.hpp>
#include <tg/sdk/matmul.hpp>
#include <tg/sdk/source_emitter.hpp>
#include <tg/sdk/toolchain.hpp>

namespace sdk = tg::sdk;

/// It stands for the library that a vendor already has.
namespace vendor {

struct View {
  float* data = nullptr;
  std::int64_t row_stride = 0, column_stride = 0;
  float& at(std::int64_t i, std::int64_t j) const {
    return data[i * row_stride + j * column_stride];
  }
};

/// c = a times b, plus the addend if it has data.
void sgemm(std::int64_t m, std::int64_t n, std::int64_t k, View a, View b, View addend, View c) {
  for (std::int64_t i = 0; i < m; ++i) {
    for (std::int64_t j = 0; j < n; ++j) {
      float sum = 0;
      for (std::int64_t p = 0; p < k; ++p) sum += a.at(i, p) * b.at(p, j);
      c.at(i, j) = addend.data != nullptr ? sum + addend.at(i, j) : sum;
    }
  }
}

}  // namespace vendor

namespace {

/// A blob's first byte.
enum class Kind : std::uint8_t { Compiled, Product };

void write_blob(const tg_compile_output& output, Kind kind, std::string_view rest) {
  sdk::write(output.blob, static_cast<char>(kind) + std::string(rest));
}

void claim(const tg_target* /*target*/, const tg_kernel* kernel, tg_claim* /*claim*/,
           const tg_compile_output* output) {
  const std::optional<sdk::Matmul> matmul = sdk::match_matmul(*kernel);
  if (!matmul || matmul->dtype != TG_F32) throw sdk::Failure(TG_DECLINED, "");
  std::string bytes;
  sdk::append_bytes(bytes, *matmul);
  write_blob(*output, Kind::Product, bytes);
  sdk::write(output->source, "vendor::sgemm\n");
}

class Product : public sdk::HostProgram {
 public:
  explicit Product(const sdk::Matmul& matmul) : matmul_(matmul) {}

  void run(const tg_command& dispatch) override {
    for (std::int64_t batch = 0; batch < matmul_.batch; ++batch) {
      const auto view = [&](const sdk::Matrix& matrix) -> vendor::View {
        if (matrix.binding == TG_NO_VALUE) return {};
        std::byte* bytes = sdk::bytes_of(dispatch.bindings[matrix.binding]).data();
        const std::int64_t first = matrix.start(dispatch.scalars) + batch * matrix.batch_stride;
        return {reinterpret_cast<float*>(bytes) + first, matrix.row_stride, matrix.column_stride};
      };
      vendor::sgemm(matmul_.m, matmul_.n, matmul_.k, view(matmul_.a), view(matmul_.b),
                    view(matmul_.addend), view(matmul_.c));
    }
  }

 private:
  sdk::Matmul matmul_;
};

void compile(const tg_target* /*target*/, const tg_kernel* kernel,
             const tg_compile_output* output) {
  const std::string source = sdk::emit_source(*kernel, sdk::c_dialect());
  sdk::write(output->source, source);
  const auto command = sdk::split(
      "cc -std=c99 -O1 -ffp-contract=off -fno-strict-aliasing -fPIC -shared k.c -lm", ' ');
  write_blob(*output, Kind::Compiled, sdk::run_compiler(command, "k.c", source, "a.out"));
}

class Compiled : public sdk::HostProgram {
 public:
  explicit Compiled(std::string_view object) : code_(object) {}

  void run(const tg_command& dispatch) override {
    std::vector<void*> bindings;
    for (const tg_binding& binding : std::span(dispatch.bindings, dispatch.binding_count)) {
      bindings.push_back(sdk::bytes_of(binding).data());
    }
    // The Target's grid has one axis.
    for (std::uint32_t group[3] = {}; group[0] < dispatch.grid[0]; ++group[0]) {
      run_group_(bindings.data(), dispatch.scalars, group);
    }
  }

 private:
  sdk::SharedObject code_;
  sdk::CKernel run_group_ = code_.function<sdk::CKernel>(sdk::c_kernel_name);
};

class Device : public sdk::HostDevice {
  std::unique_ptr<sdk::HostProgram> load(std::string_view blob) override {
    if (sdk::take<Kind>(blob) == Kind::Compiled) return std::make_unique<Compiled>(blob);
    return std::make_unique<Product>(sdk::take<sdk::Matmul>(blob));
  }
};

tg_target make_target(const tg_request& request) {
  sdk::require_renderer(request, "C");
  if (*request.arch != '\0') throw sdk::Failure(TG_INVALID_ARGUMENT, "this plugin takes no ARCH");
  tg_target target{.size = sizeof target,
                   .renderer = "C",
                   .index_bits = 64,
                   .cores = 1,
                   .vector_registers = 16,
                   .max_group_invocations = 1,
                   .max_group_size = {1, 1, 1},
                   .max_grid = {0, 1, 1},
                   .binding_alignment = 1,
                   .max_private_bytes = 256 << 10};
  sdk::declare_abilities(target, sdk::c_dialect());
  return target;
}

void enumerate(const tg_request* request, const tg_device_sink* devices) {
  if (sdk::find_program("cc").empty()) {
    throw sdk::Failure(TG_NO_DEVICE, "cc was not found: install a C compiler");
  }
  const tg_target target = make_target(*request);
  const tg_device_info info{sizeof info, TG_RANK_EMULATED, "C, and a vendor's matrix product",
                            sdk::HostMemory::capacity(), &target};
  devices->add(devices->context, &info);
}

void open_device(const tg_request* request, std::uint32_t index, tg_device** device) {
  sdk::require_first_device(index);
  make_target(*request);
  *device = sdk::to_handle(std::make_unique<Device>());
}

constexpr tg_device_api device_api{.size = sizeof(tg_device_api),
                                   .enumerate = sdk::guarded<enumerate>,
                                   .open = sdk::guarded<open_device>,
                                   .close = sdk::close_host_device};
constexpr tg_compiler_api compiler_api{.size = sizeof(tg_compiler_api),
                                       .compile = sdk::guarded<compile>,
                                       .claim = sdk::guarded<claim>};

}  // namespace

const tg_plugin* tg_plugin_entry(std::uint32_t /*abi_major*/, std::uint32_t /*abi_minor*/) {
  static const tg_plugin plugin =
      sdk::host_plugin("CLAIM_MATMUL", TG_VERSION, device_api, compiler_api);
  return &plugin;
}
