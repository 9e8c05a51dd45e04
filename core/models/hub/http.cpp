#include "hub/http.hpp"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>

#include "hub/fail.hpp"

namespace tg::models {
namespace {

constexpr long most_redirects = 10;

struct Body {
  const std::function<void(std::string_view)>* take;
  std::exception_ptr failure;
};

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* context) noexcept {
  auto& body = *static_cast<Body*>(context);
  try {
    (*body.take)({data, size});
    return size;
  } catch (...) {
    body.failure = std::current_exception();
    return 0;
  }
}

/// A HEAD if `take` is null.
HttpAnswer request(const std::string& url, const HubEnvironment& environment,
                   const std::function<void(std::string_view)>* take) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  if (started != CURLE_OK || handle == nullptr) fail("libcurl does not start");
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  std::array<char, CURL_ERROR_SIZE> cause{};
  Body body{take};
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "tg");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_ERRORBUFFER, cause.data());
  if (!environment.certificates.empty()) set(CURLOPT_CAINFO, environment.certificates.c_str());
  if (!environment.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, environment.token.c_str());
  }
  if (take == nullptr) {
    set(CURLOPT_NOBODY, 1L);
    set(CURLOPT_TIMEOUT, environment.answer_seconds);
  } else {
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, most_redirects);
    set(CURLOPT_CONNECTTIMEOUT, environment.stall_seconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, environment.stall_seconds);
    set(CURLOPT_WRITEFUNCTION, on_body);
    set(CURLOPT_WRITEDATA, &body);
  }
  const CURLcode code = curl_easy_perform(handle.get());
  if (body.failure) std::rethrow_exception(body.failure);
  HttpAnswer answer{.failure = cause[0] != '\0' ? cause.data() : curl_easy_strerror(code)};
  if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR) return answer;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  answer.failure = fmt::format("HTTP status {}", answer.status);
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(handle.get(), CURLH_HEADER, -1, header)) != nullptr;) {
    std::string name = header->name;
    for (char& c : name) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    answer.headers[name] = header->value;
  }
  return answer;
}

}  // namespace

HttpAnswer http_head(std::string url, const HubEnvironment& environment) {
  for (long hop = 0; hop < most_redirects; ++hop) {
    HttpAnswer answer = request(url, environment, nullptr);
    const std::string next = answer.header("location");
    if (answer.status / 100 != 3 || !next.starts_with('/') || next.starts_with("//")) return answer;
    url = url.substr(0, url.find('/', url.find("//") + 2)) + next;
  }
  return {.failure = "too many redirects"};
}

HttpAnswer http_get(const std::string& url, const HubEnvironment& environment,
                    const std::function<void(std::string_view)>& take) {
  return request(url, environment, &take);
}

std::string escaped(std::string_view text, std::string_view kept) {
  std::string result;
  for (const char c : text) {
    const bool is_plain = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') ||
                          (c >= 'a' && c <= 'z') ||
                          std::string_view("-._~").find(c) != std::string_view::npos ||
                          kept.find(c) != std::string_view::npos;
    result += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return result;
}

}  // namespace tg::models
