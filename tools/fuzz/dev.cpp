#include "loader/dev_string.hpp"
#include "loader/error.hpp"
#include "runtime/open_device.hpp"
#include "target.hpp"

namespace tg::fuzz {
namespace {

void run_dev(std::string_view text) {
  loader::DevString dev;
  try {
    dev = loader::parse_dev(text);
  } catch (const loader::LoadError&) {
    return;
  }
  expect(loader::parse_dev(dev.str()) == dev, "a DEV string reads back as it was written");
  if (dev.name == "REF" && !dev.arch.empty()) runtime::compiler_for(text);
}

Texts dev_seeds() {
  return {"CPU",
          " cuda:1\n",
          "AMD::gfx90a:xnack+",
          "CPU:LLVM:x86_64,znver2,avx2,-avx512f",
          "REF:0:IR:h100,nof16,cores=3",
          "ref::groups,fragment=16x8x16.f16.f32,sample=2"};
}

const Listed dev_target{
    {"dev", run_dev, dev_seeds,
     "REF:: 4294967295 18446744073709551616 ,words ,basic ,scalar ,index32 ,nofma ,flush "
     ",exclusive ,nofragments ,nobf16 ,noi64 ,claim=products ,count ,v16 ,registers= ,threads= "
     ",subgroup= ,shared= ,private= ,grid= ,loops= ,bindings= ,binding_bytes= ,scalars= ,align= "
     ",line= ,l1= ,l2= ,l3=",
     5000}};

}  // namespace
}  // namespace tg::fuzz
