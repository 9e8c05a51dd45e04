// Tokenizers, and their chat templates.

#include "support.hpp"

namespace tg::models {
namespace {

struct Templated : TinyLlama {
  std::string render(const std::string& source) const {
    write("chat_template.jinja", source);
    return tokenizer().apply_chat_template({{"system", " Be é. "}, {"user", "a,b"}});
  }
};

}  // namespace

TEST_CASE_METHOD(TinyLlama, "byte-level BPE merges, finds added tokens and decodes") {
  const Tokenizer bpe = tokenizer();
  CHECK(bpe.encode("aab 中<e>\n") == TokenIds{2, 11, 6, 8, 9, 10, 0, 7});
  CHECK(bpe.decode({2, 11, 6, 8, 9, 10, 0, 7}) == "aab 中\n");
  CHECK(bpe.decode({0, 8, 9, 2}, false) == "<e>\uFFFDa");
  CHECK(bpe.vocab_size() == 16);
  CHECK(bpe.special_token_id("eos_token") == 0);
  CHECK_REFUSED(bpe.encode("ab\xFF"), "not UTF-8: see its byte 2");
}

TEST_CASE_METHOD(TinyBert, "WordPiece pads and truncates a batch") {
  const Tokenizer pieces = tokenizer();
  CHECK(pieces.encode("Abb,\tCAFÉ中 ba") == TokenIds{2, 5, 7, 7, 8, 11, 12, 1, 3});
  CHECK(pieces.decode({2, 5, 7, 8, 11, 3}) == "ab, cafe");
  CHECK(pieces.encode("a b a", {.add_special_tokens = false, .max_length = 2}) == TokenIds{5, 6});
  CHECK_REFUSED(pieces.encode("a", {.max_length = 1}), "no room for the 2 special tokens");

  Batch batch = pieces.encode_batch({"a b a", ""}, {.max_length = 4});
  CHECK(batch.input_ids.to_vector<std::int64_t>() == TokenIds{2, 5, 6, 3, 2, 3, 0, 0});
  CHECK(batch.attention_mask.to_vector<std::int64_t>() == TokenIds{1, 1, 1, 1, 1, 1, 0, 0});
  batch = pieces.encode_batch({"a"}, {.pad_to_multiple_of = 4, .pad_left = true});
  CHECK(batch.input_ids.to_vector<std::int64_t>() == TokenIds{0, 2, 5, 3});
  CHECK(pieces.encode_batch({}).input_ids.sizes() == Sizes{0, 0});
}

TEST_CASE_METHOD(TinyBert, "vocab.txt reads as editors save it, with the tokens that were added") {
  write("vocab.txt", "\xEF\xBB\xBF[PAD]\r\n[UNK] \r\n[CLS]\r\n[SEP]\r\n[MASK]\r\na\t\r\nb");
  write("added_tokens.json", R"({"x-y": 7})");
  CHECK(tokenizer().encode("a X-y b") == TokenIds{2, 5, 7, 6, 3});
  write("tokenizer_config.json",
        R"({"added_tokens_decoder": {"8": {"content": "<x>", "special": true}}})");
  CHECK(tokenizer().encode("a<x>") == TokenIds{2, 5, 8, 3});
}

TEST_CASE_METHOD(TinyLlama, "a tokenizer's component that is not supported is refused by name") {
  const std::string clean = read("tokenizer.json");
  for (const auto& [old, with, cause] : std::vector<std::array<std::string, 3>>{
           {R"("BPE")", R"("Unigram")", "Unigram"},
           {R"("merges")", R"("byte_fallback": true, "merges")", "byte_fallback"},
           {R"("merges")", R"("dropout": 0.1, "merges")", "dropout"},
           {"null", R"({"type": "Sequence", "normalizers": [{"type": "Nmt"}]})", "Nmt"},
           {R"("ByteLevel", )", R"("Metaspace", )", "Metaspace"},
           {R"("ByteLevel", )", R"("Split", "behavior": "Contiguous", )", "Contiguous"},
           {R"("ByteLevel"})", R"("CTC", "pad": ")" + std::string(99, 'x') + R"("})", "CTC"},
           {R"(processor": null)", R"(processor": {"type": "Novel"})", "Novel"},
           {R"("special")", R"("single_word": true, "special")", "single_word"},
           {R"("a b")", R"("a c")", "a merge, number 1, of tokens that it lacks"},
           {R"("e": 15)", R"("e": 99999999999)", "the limit is 16777215"},
           {"null", std::string(100, '['), "nests more than 64 deep"},
           {"}}}", "}}", "as JSON"}}) {
    write("tokenizer.json", clean);
    edit("tokenizer.json", old, with);
    CHECK_REFUSED(tokenizer(), cause);
  }
  fs::remove(*this / "tokenizer.json");
  CHECK_REFUSED(tokenizer(), "has no tokenizer.json");
}

TEST_CASE_METHOD(TinyLlama, "a small tokenizer cannot ask for endless work or memory") {
  const std::string clean = read("tokenizer.json");
  const auto with = [&](const std::string& old, const std::string& text) {
    write("tokenizer.json", clean);
    edit("tokenizer.json", old, text);
    return tokenizer();
  };
  const auto replacing = [&](const std::string& pattern, const std::string& content, int times) {
    std::string steps;
    for (int i = 0; i < times; ++i) {
      steps += R"(,{"normalizers": [{"type": "Replace", "pattern": {"Regex": ")" + pattern +
               R"("}, "content": ")" + content + R"("}]})";
    }
    return with("null", R"({"normalizers": [)" + steps.substr(1) + "]}");
  };
  CHECK(replacing("c", "cc", 2).encode("c") == TokenIds{4, 4, 4, 4});
  CHECK_REFUSED(replacing("c", "cc", 64).encode("c"), "more than 32 times as long");
  CHECK_REFUSED(replacing("c", "d", 65), "more than 64 normalizers");
  CHECK_REFUSED(replacing("c", std::string(257, 'c'), 1), "content");
  CHECK_REFUSED(replacing("(a+)+[bc]", "", 1).encode(std::string(18, 'a')), "match limit");
  CHECK_REFUSED(replacing(R"(\\C)", "", 1), "has the pattern");
  CHECK_REFUSED(with(R"("<s>")", R"("\uFDD0")"), "content");
  const std::string framing = R"(processor": {"type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "a"}}], "special_tokens": {"a": {"ids": [)";
  CHECK_REFUSED(with(R"(processor": null)", framing + "1e300]}}}"), "ids");
  std::string ids = "0";
  for (int i = 0; i < 1024; ++i) ids += ",0";
  CHECK_REFUSED(with(R"(processor": null)", framing + ids + "]}}}"), "single");

  const Tokenizer sparse = with(R"("e": 15)", R"("e": 16777215)");
  CHECK(sparse.vocab_size() == 1 << 24);
  CHECK(sparse.decode({15, 16'777'215}) == "e");
  // The second token takes the id of the first.
  CHECK(with(R"("id": 1, "content": "<s>")", R"("id": 0, "content": "")")
            .encode_chat({{"user", "a"}}) == TokenIds{12, 14, 2, 0, 12, 14, 7});
}

TEST_CASE_METHOD(TinyLlama, "a message cannot hold a special token") {
  CHECK(tokenizer().apply_chat_template({{"user", "a<e>"}}) == "<s>a<e><e><s>\n");
  CHECK(tokenizer().encode_chat({{"user", "a<e>"}}) == TokenIds{1, 2, 12, 15, 14, 0, 1, 7});
  // These are the bytes of two noncharacters.
  edit("tokenizer.json", R"("a": 2)", R"("a": 2, "ï": 16, "·": 17, "Ĳ": 18, "ĳ": 19)");
  CHECK(tokenizer().encode_chat({{"user", "\uFDD0\uFDD1"}}) ==
        TokenIds{1, 16, 17, 18, 16, 17, 19, 0, 1, 7});
}

// The expected texts are from Python's Jinja, with the settings of transformers.
TEST_CASE_METHOD(Templated, "chat templates render as in Jinja") {
  for (const auto& [source, expected] : std::vector<std::array<std::string, 2>>{
           {"{% for m in messages %}\n  {% if loop.first %}\n<\n  {% endif %}\n{{ m['role'] }}\n"
            "{% endfor %}\n",
            "<\nsystem\nuser\n"},
           {"a \n {{- 1 -}} \n b {#- note #} c {%+ if true +%}\nd{% endif %}", "a1b c \nd"},
           {"{{ messages[0].content | trim }}|{{ messages[0].content.rstrip(' .') }}",
            "Be é.| Be é"},
           {"{{ messages[-1].content.split(',')[::-1] | join('-') }}", "b-a"},
           {"{{ messages[0].content[4:5] }}{{ messages[0].content | length }}", "é7"},
           {"{% set ns = namespace(n=0) %}{% set k = 0 %}{% for i in range(1, 4) %}"
            "{% set ns.n = ns.n + i %}{% set k = i %}{% endfor %}{{ ns.n }} {{ k }}",
            "6 0"},
           {"{{ -7 // 2 }} {{ -7 % 3 }} {{ 1 + 2 * 3 }} {{ 1 ~ 'x' }}", "-4 2 7 1x"},
           {"{% if tools %}a{% elif not absent is defined and 'a' in 'ab' %}b{% else %}c{% endif "
            "%}",
            "b"},
           {"{{ tools is none }} {{ 'x' not in ['y'] }} {{ '' or 'z' }} {{ 1 if false else 2 }}",
            "True True z 2"},
           {"{{ absent }}{{ absent | default('d') }}{{ messages[0].get('name', 'n') }}", "dn"},
           {R"({{ ['a"', 1, none] | tojson }}{{ "}}\n" }})", "[\"a\\\"\", 1, null]}}\n"},
           {"{{ strftime_now('{9} %%') }} {{ strftime_now('%d %b %Y') | length }}", "{9} % 11"},
           {"{{ eos_token if add_generation_prompt }}", "<e>"}}) {
    CHECK(render(source) == expected);
  }
}

TEST_CASE_METHOD(Templated, "a long conversation has room for the work that it needs") {
  write("chat_template.jinja",
        "{% for m in messages %}{{ messages[loop.index0].content[1:] | trim }}{% endfor %}");
  CHECK(tokenizer().apply_chat_template(std::vector<Message>(300, {"user", "ab "})) ==
        std::string(300, 'b'));
  CHECK(tokenizer().apply_chat_template({{"user", std::string(200'001, 'a')}}).size() == 200'000);
}

TEST_CASE_METHOD(Templated, "a chat template that cannot be rendered says why") {
  for (const auto& [source, cause] : std::vector<std::array<std::string, 2>>{
           {"{% macro f() %}{% endmacro %}", "'macro'"},
           {"{{ messages | batch(2) }}", "'batch'"},
           {"{{ 1 is odd }}", "'odd'"},
           {"{{ 1.5 }}", "no plain integer"},
           {"{{ 'a'.startswith(('a', 'b')) }}", "'startswith'"},
           {"{{ raise_exception('no system') }}", "refuses the conversation: no system"},
           {"{{ absent.name }}", "undefined"},
           {"{{ 1 // 0 }}", "divides by zero"},
           {"{% if true %}", "no end"},
           {"{{ 'a", "no end"},
           {"a{% %}b", "ends too early"},
           {"{{ " + std::string(100, '(') + " }}", "nests more than 64 deep"},
           {"{{ range(2000000) }}", "counts beyond"},
           {"{% set ns = namespace(s='x') %}{% for i in range(99) %}{% set ns.s = ns.s + ns.s %}"
            "{% endfor %}",
            "far more work"},
           {"{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}",
            "far more work"},
           {"{{ range(9999) | join('" + std::string(2000, 'x') + "') }}",
            "more than 16777216 bytes"},
           {"{{ 'ab'[::0] }}", "steps of zero"},
           {"{{ strftime_now('%999999999') }}", "a date's format"},
           {"{{ namespace(é=1) | tojson }}", "not ASCII"},
           {"{{ '\xFF' | trim }}", "not UTF-8"},
           {std::string((1 << 20) + 1, 'x'), "more than 1048576 bytes"}}) {
    CHECK_REFUSED(render(source), cause);
  }
  CHECK_REFUSED(render(""), "no chat template");
}

}  // namespace tg::models
