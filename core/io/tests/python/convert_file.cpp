// convert_file [IN OUT OPTION]...: reads each IN with tg, and writes it as OUT.
// Their names tell the formats. OPTION is the number of an image's mode, or the size of a shard.
#include <cstdio>
#include <string>
#include <tg/image.hpp>
#include <tg/npy.hpp>
#include <tg/safetensors.hpp>

namespace {

void convert(const std::string& in, const std::string& out, int option) {
  std::map<std::string, tg::Tensor> tensors;
  std::map<std::string, std::string> metadata;
  if (in.ends_with(".npy")) {
    tensors["x"] = tg::load_npy(in);
  } else if (in.ends_with(".png") || in.ends_with(".jpg")) {
    tensors["x"] = tg::vision::read_image(in, static_cast<tg::vision::ImageReadMode>(option));
  } else {
    tensors = tg::load_safetensors(in);
    metadata = tg::load_safetensors_metadata(in);
  }
  if (out.ends_with(".npy")) {
    tg::save_npy(tensors.at("x"), out);
  } else if (out.ends_with(".png")) {
    tg::vision::write_png(tensors.at("x"), out);
  } else if (out.ends_with(".safetensors")) {
    tg::save_safetensors(tensors, out, metadata);
  } else {
    tg::save_sharded_safetensors(tensors, out, option, metadata);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  for (int i = 1; i + 2 < argc; i += 3) convert(argv[i], argv[i + 1], std::stoi(argv[i + 2]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
