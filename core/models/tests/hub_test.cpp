#include "mock_hub.hpp"

namespace tg::models {
namespace {

std::string content_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// All but the folders below one, in order.
Texts files_below(const fs::path& folder) {
  Texts names;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

TEST_CASE_METHOD(MockHub, "the cache has huggingface_hub's layout, and spares requests") {
  Texts told;
  const LoadOptions options{.progress = [&](const auto& file, auto done, auto total) {
    told.push_back(file + " " + std::to_string(done) + "/" + std::to_string(total));
  }};
  const std::string model = home / "hub/models--a--b/", snapshot = "snapshots/" + commit;
  for (const bool is_first : {true, false}) {
    const Repository repository("a/b", options);
    CHECK(repository.get("x.txt") == model + snapshot + "/x.txt");
    CHECK(content_of(repository.get("sub/y.bin")) == "hello\n");
    CHECK(!repository.find("absent"));
    CHECK_THROWS_WITH(repository.get("absent"), "'a/b' has no absent");
    const std::string head = "HEAD /a/b/resolve/", get = "GET /a/b/resolve/" + commit;
    CHECK(server.take_requests() ==
          (is_first ? Texts{head + "main/x.txt", get + "/x.txt", head + commit + "/sub/y.bin",
                            get + "/sub/y.bin", head + commit + "/absent"}
                    : Texts{head + "main/x.txt"}));
  }
  CHECK(told == Texts{"x.txt 6/6", "sub/y.bin 6/6"});
  CHECK(files_below(model) == Texts{".no_exist/" + commit + "/absent", "blobs/" + hello_sha256,
                                    "blobs/" + hello_sha1, "refs/main", snapshot + "/sub/y.bin",
                                    snapshot + "/x.txt"});
  CHECK(content_of(model + "refs/main") == commit);
  CHECK(fs::read_symlink(model + snapshot + "/sub/y.bin") == "../../../blobs/" + hello_sha256);

  SECTION("a new commit shares what has not changed") {
    commit = std::string(40, '2');
    CHECK(Repository("a/b").get("x.txt") == model + "snapshots/" + commit + "/x.txt");
    CHECK(server.take_requests().size() == 1);
    CHECK(content_of(model + "refs/main") == commit);
  }
  SECTION("a commit needs no request, and a branch is escaped") {
    Repository("a/b", {.revision = commit}).get("x.txt");
    Repository("a/b", {.revision = "refs/pr/1"}).get("x.txt");
    CHECK(server.take_requests() == Texts{"HEAD /a/b/resolve/refs%2Fpr%2F1/x.txt"});
  }
  SECTION("a link that leads nowhere is mended") {
    fs::remove(model + "blobs/" + hello_sha1);
    files["x.txt"].etag = hello_sha256;
    CHECK(content_of(Repository("a/b").get("x.txt")) == "hello\n");
  }
}

TEST_CASE_METHOD(MockHub, "the hub's variables name the cache, each before the last") {
  variables.set("HF_HOME", "");
  variables.set("XDG_CACHE_HOME", "");
  for (const auto& [name, value, cache] : std::vector<std::array<std::string, 3>>{
           {"HOME", home.path(), ".cache/huggingface/hub"},
           {"XDG_CACHE_HOME", home / "xdg", "xdg/huggingface/hub"},
           {"HF_HOME", "~/hf", "hf/hub"},
           {"HUGGINGFACE_HUB_CACHE", home / "old", "old"},
           {"HF_HUB_CACHE", home / "new", "new"}}) {
    variables.set(name, value);
    CHECK(Repository("a/b").get("x.txt").starts_with(home / cache + "/models--a--b/"));
  }
}

TEST_CASE_METHOD(MockHub, "the token comes from a file or a variable, and goes to the hub alone") {
  MockServer store([](const Request& /*request*/) { return Reply{.body = "hello\n"}; });
  alter = [&](const Request& /*request*/, Reply& reply) {
    reply = {302,
             {{"Location", store.url() + "/stored"},
              {"X-Repo-Commit", commit},
              {"X-Linked-ETag", hello_sha256},
              {"X-Linked-Size", "6"}}};
  };
  home.write("token", "filed\r\n");
  CHECK(content_of(Repository("a/b").get("x.txt")) == "hello\n");
  CHECK(server.take_requests() ==
        Texts{"HEAD /a/b/resolve/main/x.txt filed", "GET /a/b/resolve/" + commit + "/x.txt filed"});
  CHECK(store.take_requests() == Texts{"GET /stored"});
  variables.set("HF_TOKEN", "given");
  Repository("a/b").get("x.txt");
  variables.set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true");
  Repository("a/b").get("x.txt");
  CHECK(server.take_requests() ==
        Texts{"HEAD /a/b/resolve/main/x.txt given", "HEAD /a/b/resolve/main/x.txt"});
}

TEST_CASE_METHOD(MockHub, "a renamed model is followed, but not in circles") {
  alter = [](const Request& request, Reply& reply) {
    if (request.path.starts_with("/old/"))
      reply = {307, {{"Location", "/a" + request.path.substr(4)}}};
    if (request.path.starts_with("/round/")) reply = {307, {{"Location", request.path}}};
  };
  CHECK(content_of(Repository("old/b").get("x.txt")) == "hello\n");
  CHECK_REFUSED(Repository("round/b").get("x.txt"), "too many redirects");
}

TEST_CASE_METHOD(MockHub, "without the hub, the cache serves") {
  CHECK_REFUSED(Repository("a/other").get("x.txt"), "401; check the name, or set HF_TOKEN");
  const std::string path = Repository("a/b").get("x.txt");
  server.take_requests();
  SECTION("by a variable") {
    const std::string name = GENERATE("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
    variables.set(name, "1");
    CHECK(Repository("a/b").get("x.txt") == path);
    CHECK_REFUSED(Repository("a/b").get("sub/y.bin"),
                  "not in the cache, and HF_HUB_OFFLINE is set");
    CHECK_REFUSED(Repository("a/other"), "HF_HUB_OFFLINE is set");
    CHECK(server.take_requests().empty());
  }
  SECTION("when it fails") {
    const Repository earlier("a/b");
    earlier.get("x.txt");
    alter = [](const Request& /*request*/, Reply& reply) { reply = {503}; };
    CHECK(Repository("a/b").get("x.txt") == path);
    CHECK_REFUSED(Repository("a/b").get("sub/y.bin"), "503");
    CHECK_REFUSED(earlier.find("sub/y.bin"), "503");
  }
}

TEST_CASE_METHOD(MockHub, "a broken download leaves no file, and the next one works") {
  const std::string file = GENERATE("x.txt", "sub/y.bin");
  for (const auto& [cause, broken] :
       std::map<std::string, Reply>{{"remaining", {200, {{"Content-Length", "6"}}, "hel"}},
                                    {"3 of 6 bytes came", {200, {}, "hel"}},
                                    {"longer than its 6 bytes", {200, {}, "hello, you"}},
                                    {"its checksum is wrong", {200, {}, "jello\n"}},
                                    {"HTTP status 500", {500, {}, "hello\n"}}}) {
    alter = [instead = broken](const Request& request, Reply& reply) {
      if (request.method == "GET") reply = instead;
    };
    CHECK_REFUSED(Repository("a/b").get(file), cause);
  }
  alter = nullptr;
  const LoadOptions stops{.progress = [](const auto&...) { throw Error("stopped"); }};
  CHECK_THROWS_WITH(Repository("a/b", stops).get(file), "stopped");
  CHECK(files_below(home.path()) == Texts{"hub/models--a--b/refs/main"});
  CHECK(content_of(Repository("a/b").get(file)) == "hello\n");
}

TEST_CASE_METHOD(MockHub, "no name leads out of the cache") {
  for (const char* name : {"", "a/../b", "../absent", "a/b/c", "/absent", "a b"})
    CHECK_REFUSED(Repository(name), "neither a folder nor a name on the hub");
  CHECK_REFUSED(Repository("a/b", {.revision = "../x"}), "no branch, tag or commit");
  for (const char* file : {"../x.txt", "/x.txt", "sub/../../x.txt"})
    CHECK_REFUSED(Repository("a/b").get(file), "no name of a file within a model");
  CHECK(server.take_requests().empty());
  commit = "../..";
  CHECK_REFUSED(Repository("a/b").get("x.txt"), "does not answer as the hub does");
  CHECK(home.count() == 0);
  commit = std::string(40, '1');
  files["x.txt"].etag = "../x";
  CHECK_REFUSED(Repository("a/b").get("x.txt"), "does not answer as the hub does");
}

TEST_CASE_METHOD(MockHub, "shards load through the cache's links, and stay within their model") {
  const TinyLlama tiny;
  fs::remove(tiny / "model.safetensors");
  save_sharded_safetensors(tiny.weights, tiny.path(), 8000);
  offer(tiny);
  CHECK(CausalLM::from_pretrained("a/b").generate("a").text == "bc");
  const std::string snapshot = home / "hub/models--a--b/snapshots/" + commit;
  CHECK(fs::is_symlink(snapshot + "/model-00001-of-00002.safetensors"));
  CHECK(CausalLM::from_pretrained(snapshot).generate("a").text == "bc");

  tiny.edit("model.safetensors.index.json", "model-00001", "../model-00001");
  offer(tiny);
  fs::remove_all(home / "hub");
  for (const std::string& name : Texts{"a/b", tiny.path()})
    CHECK_REFUSED(CausalLM::from_pretrained(name), "no name of a file within a model");
}

}  // namespace tg::models
