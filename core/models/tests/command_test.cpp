// tg-model.

#include "mock_hub.hpp"
#include "tg/sdk/toolchain.hpp"

namespace tg::models {
namespace {

struct Printed {
  int status;
  std::string out, errors;
};

Printed tg_model(Texts arguments, const std::string& input = "") {
  const Folder folder;
  folder.write("in", input);
  arguments.insert(arguments.begin(),
                   {"sh", "-c", R"("$0" "$@" <in >out 2>errors; echo $?)", TG_MODEL});
  const int status = std::stoi(sdk::run_program(arguments, 600, folder.path()).output);
  return {status, folder.read("out"), folder.read("errors")};
}

/// What it prints, if it ends well and has nothing else to say.
std::string quiet_output(const Texts& arguments, const std::string& input = "") {
  const Printed printed = tg_model(arguments, input);
  CHECK(printed.errors.empty());
  CHECK(printed.status == 0);
  return printed.out;
}

}  // namespace

TEST_CASE_METHOD(MockHub, "tg-model explains itself, and its status tells what went wrong") {
  CHECK_THAT(quiet_output({"--help"}), ContainsSubstring("chat") && ContainsSubstring("sentiment"));
  CHECK_THAT(quiet_output({"chat", "--help"}), ContainsSubstring("--max-new-tokens"));
  CHECK_THAT(quiet_output({"sentiment", "--help"}), ContainsSubstring("MODEL TEXT..."));
  CHECK(quiet_output({"--version"}) == "tg-model " TG_VERSION "\n");
  for (const auto& [arguments, status] :
       std::map<Texts, int>{{{}, 2},
                            {{"chat"}, 2},
                            {{"sentiment", "a/b"}, 2},
                            {{"sentiment", "a/b", "text", "--novel"}, 2},
                            {{"chat", "a/b", "--weights", "int3"}, 2},
                            {{"chat", "a/b", "--temperature", "-1"}, 2},
                            {{"chat", "a/b"}, 1},
                            {{"sentiment", "a/absent", "text"}, 1}}) {
    const Printed printed = tg_model(arguments);
    CAPTURE(printed.errors);
    CHECK((printed.status == status && printed.out.empty() && !printed.errors.empty()));
  }
}

TEST_CASE_METHOD(MockHub, "tg-model chat prints the generated text alone, and no bar into a pipe") {
  const TinyLlama tiny;
  offer(tiny);
  CHECK(quiet_output({"chat", "a/b", "--prompt", "d"}) == "abc\n");
  CHECK(quiet_output({"chat", "a/b", "--prompt", ""}) == "abc\n");
  CHECK(quiet_output({"chat", "a/b"}, "d\r\n\nd d") == "abc\nabc\n");
  CHECK(quiet_output({"chat", "a/b", "--raw", "--max-new-tokens=4"}, "d\na\n") == "中d\nbc\n");
  const GenerateOptions options{.temperature = 2, .top_k = 3, .top_p = 0.99, .seed = 5};
  CHECK(quiet_output({"chat", "a/b", "--raw", "--prompt=e", "--temperature=2", "--top-k=3",
                      "--top-p=0.99", "--seed=5"}) ==
        tiny.load().generate("e", options).text + "\n");

  fs::remove(tiny / "chat_template.jinja");
  const Printed plain = tg_model({"chat", tiny.path(), "--prompt", "a"});
  CHECK(plain.out == "bc\n");
  CHECK_THAT(plain.errors, ContainsSubstring("no chat format"));
  CHECK(tg_model({"chat", tiny.path(), "--system", "a"}).status == 1);
}

TEST_CASE_METHOD(TinyBert, "tg-model sentiment prints a line for each text, whatever it holds") {
  const Texts texts{"a", "[a, b]", "", "chat", "[]", "-a"};
  std::string expected;
  for (const auto& [label, score] : TextClassifier::from_pretrained(path())(texts)) {
    std::ostringstream line;
    line.precision(4);
    line << label << " " << std::fixed << score << "\n";
    expected += line.str();
  }
  Texts arguments{"sentiment", path()};
  arguments.insert(arguments.end(), texts.begin(), texts.end());
  arguments.insert(arguments.end() - 1, "--");
  CHECK(quiet_output(arguments) == expected);
}

}  // namespace tg::models
