#include "tg/models/tokenizer.hpp"

#include <array>

#include "target.hpp"

namespace tg::fuzz {
namespace {

constexpr std::array tokenizer_files{
    "chat_template.jinja", "tokenizer_config.json", "tokenizer.json", "vocab.txt", "vocab.json",
    "merges.txt",          "added_tokens.json"};

/// A text, and then those files, with form feeds between them. An empty one is left out.
void run_tokenizer(std::string_view input) {
  const std::string text(take_part(input, "\f"));
  const bool has_vocabulary = input.find('\f') != std::string_view::npos;
  for (const char* name : tokenizer_files) {
    if (const std::string_view file = take_part(input, "\f"); !file.empty()) put(name, file);
  }
  if (!has_vocabulary) put("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n");
  const auto tokenizer = models::Tokenizer::from_pretrained(scratch());
  attempt([&] {
    tokenizer.decode(tokenizer.encode(text), false);
    const models::Batch batch = tokenizer.encode_batch({text, "a b"}, {.max_length = 8});
    expect(batch.input_ids.size(1) <= 8, "a batch is cut off at its length");
  });
  attempt([&] { tokenizer.decode({-1, 0, 1, 2, 3, tokenizer.vocab_size() - 1}); });
  tokenizer.encode_chat({{"system", " Be é. "}, {"user", text}});
}

Texts tokenizer_seeds() {
  const std::string text = "Abb, CAFÉ 中 12<e> it's\n\f";
  const std::string chat = "{% for m in messages %}<e>{{ m.content }}{% endfor %}\f";
  Texts seeds{text + chat +
                  R"({"eos_token":{"content":"<e>"}})"
                  "\f"
                  R"({
"added_tokens":[{"id":0,"content":"<e>","special":true,"lstrip":true,"rstrip":true},
{"id":9,"content":"IT","normalized":true}],
"normalizer":{"normalizers":[{"type":"NFKC"},{"type":"Lowercase"},{"type":"StripAccents"},
{"type":"Replace","pattern":{"String":"c"},"content":"ab"}]},
"pre_tokenizer":{"pretokenizers":[{"type":"Digits"},{"type":"ByteLevel"},
{"type":"Split","behavior":"Isolated","pattern":{"Regex":"(?:a|b)+\\s*"}}]},
"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"e"}},{"Sequence":{}}],
"special_tokens":{"e":{"ids":[0]}}},"decoder":{"type":"ByteLevel"},
"model":{"merges":["a b",["ab","b"]],"vocab":{"a":1,"b":2,"ab":3,"abb":4,"Ġ":5}}})",
              text + chat +
                  "\f"
                  R"({"normalizer":{"type":"BertNormalizer"},
"pre_tokenizer":{"type":"BertPreTokenizer"},"decoder":{"type":"WordPiece"},
"post_processor":{"type":"BertProcessing","cls":["u",0],"sep":["u",0]},
"model":{"unk_token":"u","continuing_subword_prefix":"##","vocab":{"u":0,"a":1,"##b":2}}})",
              text +
                  "\f"
                  R"({"chat_template":[{"name":"default","template":"{{1}}"}],
"added_tokens_decoder":{"8":{"content":"<e>","special":true}}})"
                  "\f\f[PAD]\n[UNK]\r\n[CLS]\n[SEP]\n[MASK]\na\n##b\n,\n",
              text + chat +
                  R"({"tokenizer_class":"CLIPTokenizer"})"
                  "\f\f\f"
                  R"({"<|endoftext|>":0,"<|startoftext|>":1,"a":2,"b</w>":3,"ab</w>":4})"
                  "\f#version\na b</w>\n\f"
                  R"({"x":5})"};
  for (const char* source :
       {"{%- for m in messages[1:] %}\n {% if loop.first and m['role'] != 'a' %}<{% elif tools %}"
        "{% else %}{{ loop.previtem }}{% endif +%}{# note -#}{% endfor %}",
        "{{ messages[-1].content.split(',')[::-1] | join('-') | trim }}{{ 'a'.rstrip(' a') | lower "
        "}}",
        "{% set ns = namespace(n='x') %}{% for i in range(1, 4) %}{% set ns.n = ns.n + ns.n ~ i %}"
        "{% endfor %}{{ ns | tojson }}",
        "{{ -7 // 2 % 3 * 4 if x is not defined else [1, none] + [true] }}{{ 'x' not in ('y', 1) "
        "}}",
        "{% for a, b in [[1, 2]] %}{{ a < b or a >= b }}{% endfor %}{{ strftime_now('%d %b') }}",
        "{{ messages[0].get('a', 'b').replace('b', \"\\n\") | default('d', true) | list | length "
        "}}"})
    seeds.push_back(text + source);
  return seeds;
}

const Listed tokenizer_target{
    {"tokenizer", run_tokenizer, tokenizer_seeds,
     "{{ }} {% %} -%} {%- |first |last |string |tojson .startswith( .strip( raise_exception( "
     "range(99999) 2147483647 16777215 1e300 null true [] {} \"\" mapping iterable number "
     R"("ignore_merges": "max_input_chars_per_word": "end_of_word_suffix": "invert": "Removed" )"
     R"("use_regex": "Sequence" "RobertaProcessing" "NFD" "bos_token": \\C \\K (?<= (?R) .* )* {99} )"
     "\uFDD0 \uFDD1 \uFDFA \u0301 \u0130 \U0001F600 \xEF\xBB\xBF",
     2048}};

}  // namespace
}  // namespace tg::fuzz
