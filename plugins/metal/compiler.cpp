#include "compiler.hpp"

#include "tg/sdk/addresses.hpp"
#include "tg/sdk/blob.hpp"

namespace tg::metal {
namespace {

constexpr std::string_view family = "apple7";
/// One of a kernel's 31 buffers holds its scalars, of which Metal takes 4 KiB inline.
constexpr std::uint32_t most_bindings = 30, most_scalars = 512;

void write_blob(std::string source, const sdk::Signature& signature,
                const tg_compile_output& output) {
  sdk::write(output.source, source);
  sdk::append_bytes(source, signature);
  sdk::write(output.blob, source);
}

}  // namespace

tg_target target_of(const tg_request& request, std::uint64_t max_buffer_bytes) {
  sdk::require_renderer(request, "MSL");
  if (*request.arch != '\0' && request.arch != family) {
    throw sdk::Failure(TG_INVALID_ARGUMENT, "METAL's only ARCH is " + std::string(family) +
                                                "; not '" + request.arch + "'");
  }
  tg_target target{
      .size = sizeof target,
      .flags = TG_TARGET_FMA | TG_TARGET_FLUSHES_DENORMALS,
      .index_bits = 64,
      // Metal does not tell. Chips have from 7 to 80.
      .cores = 20,
      .vector_bytes = 16,
      .vector_registers = 128,
      .subgroup_size = 32,
      .max_group_invocations = 1024,
      .max_group_size = {1024, 1024, 1024},
      // So that a thread's position in the grid has 32 bits.
      .max_grid = {1 << 21, 1 << 21, 1 << 21},
      .max_bindings = most_bindings,
      .max_scalars = most_scalars,
      .binding_alignment = 32,
      .max_binding_bytes = max_buffer_bytes,
      // The rest is for the gaps that align one array after another.
      .shared_bytes = (32 << 10) - 512,
      .max_private_bytes = 4 << 10,
      .fragment_count = 3,
      .fragments = {
          {8, 8, 8, TG_F16, TG_F32}, {8, 8, 8, TG_BF16, TG_F32}, {8, 8, 8, TG_F32, TG_F32}}};
  sdk::declare_abilities(target, dialect());
  sdk::name_target(target, "MSL", family);
  return target;
}

void describe(const tg_request* request, const tg_device_sink* devices) {
  const tg_target target = target_of(*request, 0);
  const tg_device_info info{sizeof info, TG_RANK_INTEGRATED, "a GPU of Apple's", 0, &target};
  devices->add(devices->context, &info);
}

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  std::string source = sdk::emit_source(*kernel, dialect(), target->fragments);
  // The dialect writes the buffers' parameters. The others go in front of them.
  std::string first =
      "uint3 group [[threadgroup_position_in_grid]],\n"
      "    uint3 local [[thread_position_in_threadgroup]]";
  if (kernel->scalar_count > 0)
    first +=
        ",\n    constant ulong* scalars [[buffer(" + std::to_string(kernel->binding_count) + ")]]";
  const std::size_t list = source.find('(', source.find("kernel void")) + 1;
  source.insert(list, source[list] == ')' ? first : first + ",\n    ");
  write_blob(source, sdk::Signature::of(*target, *kernel), *output);
}

void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output) {
  if (std::string_view(language) != "msl")
    throw sdk::Failure(TG_DECLINED, "its only language is msl");
  sdk::Signature own = sdk::Signature::of(*target, *signature);
  own.entry = {};
  std::string_view(signature->name).copy(own.entry.data(), own.entry.size() - 1);
  own.require(own.bindings, most_bindings + (own.scalars == 0 ? 1 : 0), "buffers");
  own.require(own.scalars, most_scalars, "scalars");
  write_blob(source, own, *output);
}

}  // namespace tg::metal
