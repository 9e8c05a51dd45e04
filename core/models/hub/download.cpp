#include "hub/download.hpp"

#include <openssl/evp.h>

#include <array>
#include <memory>

#include "hub/fail.hpp"
#include "hub/http.hpp"
#include "tg/detail/whole_file.hpp"

namespace tg::models {
namespace {

class Checksum {
 public:
  Checksum(const std::string& wanted, std::int64_t size) {
    const bool is_hex = wanted.find_first_not_of("0123456789abcdef") == std::string::npos;
    const bool is_gits = wanted.size() == 40 && size >= 0;
    if (!is_hex || (!is_gits && wanted.size() != 64)) return;
    wanted_ = wanted;
    if (!context_ || EVP_DigestInit(context_.get(), is_gits ? EVP_sha1() : EVP_sha256()) != 1)
      fail("OpenSSL has no checksum to offer");
    if (is_gits) add(fmt::format("blob {}", size) + '\0');
  }

  void add(std::string_view bytes) {
    if (!wanted_.empty()) EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  }

  bool matches() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
    unsigned count = 0;
    if (!wanted_.empty()) EVP_DigestFinal(context_.get(), bytes.data(), &count);
    std::string text;
    for (unsigned i = 0; i < count; ++i) text += fmt::format("{:02x}", bytes[i]);
    return text == wanted_;
  }

 private:
  /// Empty if the name is no checksum, as on some mirrors.
  std::string wanted_;
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

}  // namespace

void download_blob(const std::string& url, const std::filesystem::path& blob, std::int64_t size,
                   const HubEnvironment& environment,
                   const std::function<void(std::int64_t)>& progress) {
  std::filesystem::create_directories(blob.parent_path());
  detail::write_whole_file(blob.string(), [&](const auto& write) {
    Checksum checksum(blob.filename().string(), size);
    std::int64_t done = 0;
    const HttpAnswer answer = http_get(url, environment, [&](std::string_view bytes) {
      done += std::ssize(bytes);
      if (size >= 0 && done > size)
        fail("cannot download {}: it is longer than its {} bytes", url, size);
      checksum.add(bytes);
      write(std::as_bytes(std::span(bytes)));
      progress(done);
    });
    if (answer.status != 200) fail("cannot download {}: {}", url, answer.failure);
    if (size >= 0 && done != size) fail("cannot download {}: {} of {} bytes came", url, done, size);
    if (!checksum.matches()) fail("cannot download {}: its checksum is wrong", url);
  });
}

}  // namespace tg::models
