// A server on the loopback address that answers as Hugging Face's hub does.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <functional>
#include <mutex>
#include <sstream>
#include <thread>
#include <utility>

#include "support.hpp"

namespace tg::models {

struct Request {
  std::string method, path, token;
};

struct Reply {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
};

/// It takes one request for each connection. Content-Length is the body's, unless a reply says.
class MockServer {
 public:
  explicit MockServer(std::function<Reply(const Request&)> answer) : answer_(std::move(answer)) {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address_;
    REQUIRE((bind(listener_, address(), size) == 0 && listen(listener_, 8) == 0 &&
             getsockname(listener_, address(), &size) == 0));
    thread_ = std::thread([this] {
      while (serve(accept(listener_, nullptr, nullptr))) {
      }
    });
  }
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer() {
    const int last = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(last, address(), sizeof address_) != 0) std::abort();
    close(last);
    thread_.join();
    close(listener_);
  }

  std::string url() const { return "http://127.0.0.1:" + std::to_string(ntohs(address_.sin_port)); }
  /// Those since the last call, each as "METHOD PATH" and its token if it has one.
  Texts take_requests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  /// A connection that says nothing ends the server.
  bool serve(int connection) {
    std::string text;
    for (char c = 0; !text.ends_with("\r\n\r\n") && read(connection, &c, 1) == 1;) text += c;
    if (!text.empty()) {
      const std::string reply = reply_to(text);
      send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
    }
    close(connection);
    return !text.empty();
  }

  std::string reply_to(const std::string& text) {
    Request request;
    std::istringstream words(text);
    words >> request.method >> request.path;
    for (std::string word; words >> word;) {
      if (word == "Bearer") words >> request.token;
    }
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request.method + " " + request.path + (request.token.empty() ? "" : " ") +
                        request.token);
    Reply reply = answer_(request);
    reply.headers.try_emplace("Content-Length", std::to_string(reply.body.size()));
    std::string head = "HTTP/1.1 " + std::to_string(reply.status) + " X\r\nConnection: close\r\n";
    for (const auto& [name, value] : reply.headers) head += name + ": " + value + "\r\n";
    return head + "\r\n" + (request.method == "HEAD" ? "" : reply.body);
  }

  std::function<Reply(const Request&)> answer_;
  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_{};
  std::mutex mutex_;
  Texts requests_;
  std::thread thread_;
};

/// It has the model "a/b", and the environment leads to it and to an empty cache.
struct MockHub {
  struct File {
    std::string etag, content;
  };

  MockHub() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
          "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"})
      variables.set(name, "");
    variables.set("HF_ENDPOINT", server.url() + "/");
    variables.set("HF_HOME", home.path());
    variables.set("no_proxy", "*");
  }

  /// Serves a folder's files, under names that are no checksums.
  void offer(const Folder& folder) {
    for (const auto& entry : fs::directory_iterator(folder.path())) {
      const std::string name = entry.path().filename();
      files[name] = {"of-" + name, folder.read(name)};
    }
  }

  Reply answer(const Request& request) {
    const std::string name = request.path.substr(request.path.find('/', 13) + 1);
    Reply reply{404, {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", commit}}};
    if (!request.path.starts_with("/a/b/resolve/")) {
      reply = {401, {{"X-Error-Code", "RepoNotFound"}}};
    } else if (files.contains(name)) {
      reply = {200,
               {{"ETag", '"' + files[name].etag + '"'}, {"X-Repo-Commit", commit}},
               files[name].content};
    }
    if (alter) alter(request, reply);
    return reply;
  }

  /// From `git hash-object` and `sha256sum`.
  const std::string hello_sha1 = "ce013625030ba8dba906f756967f9e9ca394464a";
  const std::string hello_sha256 =
      "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";
  std::string commit = std::string(40, '1');
  std::map<std::string, File> files{{"x.txt", {hello_sha1, "hello\n"}},
                                    {"sub/y.bin", {hello_sha256, "hello\n"}}};
  std::function<void(const Request&, Reply&)> alter;
  Folder home;
  Variables variables;
  MockServer server{[this](const Request& request) { return answer(request); }};
};

}  // namespace tg::models
