"""tg's tokenizers and text models give what transformers and tokenizers give."""

import filecmp
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download, scan_cache_dir

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "distilbert/distilgpt2"
BERT = "cross-encoder/ms-marco-MiniLM-L6-v2"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PROMPTS = ["The three laws of motion are as follows. First,", "请用中文介绍一下北京的历史和文化。"]
OPINIONS = ["I love it.", "What a dull, slow and pointless film that was!", "Un café naïve: superb"]
# What Llama 3 and Qwen3 split a text by.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# A process's peak of memory starts from its parent's, so a small one stands between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def mixed_lines():
    words = (
        "The quick tokenization DON'T it's we'll I'M naïve Café cafe\u0301 Ångström STRASSE straße "
        "İstanbul ıi ǅ ﬁn Ｆｕｌｌ ΟΔΟΣ οδός Привет мир שָׁלוֹם مرحبًا नमस्ते বাংলা สวัสดี 안녕하세요 "
        "\u1112\u1161\u11ab 你好世界 𠮷野家 こんにちは ｶﾀｶﾅ Tiếng 3.14 1,000,000 ٣٤٥ "
        "½ x² Ⅷ $5 €9 a_b ... ?! «a» — ¿qué? C++ a.b/c?d=1 "
        "😀 👩‍👩‍👧 👍🏽 🇯🇵 ❤️ 1️⃣ \ufffd \x00 \x07 \xad \ue000 "
        "<|endoftext|> <|im_start|> [SEP] [mask] ## " + "long" * 30
    ).split(" ")
    spaces = [" "] * 12 + ["", "", "  ", "   ", "\t", "\n", "\r\n", "\n\n ", " \t "]
    spaces += list("\x0b\x0c\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff")
    blocks = [(0x21, 0x17F), (0x300, 0x36F), (0x391, 0x3A1), (0x400, 0x45F), (0x905, 0x94D)]
    blocks += [(0x3041, 0x3096), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3), (0x1F600, 0x1F64F)]
    rng = random.Random(0)

    def word():
        block = rng.choice(blocks)
        made_up = "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 6)))
        return made_up if rng.random() < 0.25 else rng.choice(words)

    return [
        rng.choice(["", *spaces])
        + "".join(word() + rng.choice(spaces) for _ in range(rng.randint(0, 14)))
        for _ in range(1000)
    ]


def numbers(text):
    return [int(word) for word in text.split()]


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def need(self, name, file="config.json"):
        try:
            return hf_hub_download(name, file)
        except OSError as error:
            self.skipTest(f"{name} cannot be had: {error}")

    def output(self, *command, **options):
        result = subprocess.run(command, capture_output=True, **options)
        self.assertEqual(result.returncode, 0, result.stderr.decode(errors="replace"))
        return result.stdout

    def probe(self, command, model, texts, *weights):
        given = b"".join(text.encode() + b"\xff" for text in texts)
        program = os.environ["TEXT_PROBE"]
        printed = self.output(program, command, model, self.folder, *weights, input=given)
        return [part.decode() for part in printed.split(b"\xff")[:-1]]


class Tokenizers(Case):
    def check(self, model, reference, trim=str):
        lines = mixed_lines()
        printed = self.probe("encode", model, lines)
        for line, ids, text in zip(lines, printed[::2], printed[1::2], strict=True):
            expected = reference.encode(line).ids
            self.assertEqual(numbers(ids), expected, ascii(line))
            self.assertEqual(trim(text), reference.decode(expected), ascii(line))

    def check_file(self, name):
        from tokenizers import Tokenizer

        self.check(name, Tokenizer.from_file(self.need(name, "tokenizer.json")))

    def test_smollm2(self):
        self.check_file(SMOLLM2)

    def test_gpt2(self):
        self.check_file(GPT2)

    def test_uncased_word_pieces(self):
        self.check_file("google-bert/bert-base-uncased")

    def test_cased_word_pieces(self):
        self.check_file("google-bert/bert-base-multilingual-cased")

    def test_vocab_txt(self):
        from tokenizers import BertWordPieceTokenizer

        self.check(SENTIMENT, BertWordPieceTokenizer(self.need(SENTIMENT, "vocab.txt")))

    def test_vocab_json(self):
        from tokenizers import Tokenizer

        for file in ["vocab.json", "merges.txt"]:
            (self.folder / file).symlink_to(self.need(GPT2, file))
        self.check(self.folder, Tokenizer.from_file(self.need(GPT2, "tokenizer.json")))

    def test_splitting_of_qwen3(self):
        from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

        reference = Tokenizer.from_file(self.need(SMOLLM2, "tokenizer.json"))
        reference.normalizer = normalizers.NFC()
        bytes_alone = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        split = pre_tokenizers.Split(Regex(WORDS), "isolated")
        reference.pre_tokenizer = pre_tokenizers.Sequence([split, bytes_alone])
        reference.save(str(self.folder / "tokenizer.json"))
        self.check(self.folder, reference)

    def test_clip(self):
        from transformers import CLIPTokenizer

        # Its merges are learnt here. It strips what it decodes, control characters too.
        clip = CLIPTokenizer().train_new_from_iterator(mixed_lines()[:300], 3000)
        reference = clip.backend_tokenizer
        clip.save_pretrained(self.folder)
        self.check(self.folder, reference, str.strip)
        (self.folder / "tokenizer.json").unlink()
        reference.model.save(str(self.folder))
        self.check(self.folder, reference, str.strip)

    def test_chat_format(self):
        from transformers import AutoTokenizer

        self.need(SMOLLM2)
        reference = AutoTokenizer.from_pretrained(SMOLLM2)
        turns = [
            ("system", "Be brief."),
            ("user", " 你好\n"),
            ("assistant", "Hi"),
            ("user", "Why?"),
        ]
        for some in [turns, turns[1:]]:
            messages = [{"role": role, "content": content} for role, content in some]
            expected = reference.apply_chat_template(messages, add_generation_prompt=True)
            (ids,) = self.probe("render", SMOLLM2, [text for turn in some for text in turn])
            self.assertEqual(numbers(ids), expected["input_ids"])


class Logits(Case):
    def agree(self, number, logits):
        ours = np.load(self.folder / f"{number}.npy")
        self.assertEqual(ours.shape, logits.shape)
        self.assertGreater(logits.std(), 0.1)
        error = np.abs(ours - logits.numpy()).max()
        print(f"{self.id()}: off by {error:.1e}")
        self.assertLessEqual(error, 1e-3)

    def check_generation(self, name, weights="float32", rounded=None):
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        model.requires_grad_(False)
        for matrix in model.parameters():
            if rounded and matrix.dim() == 2:
                matrix.copy_(rounded(matrix))
        printed = self.probe("generate", name, PROMPTS, weights)
        for number, (prompt, tokens) in enumerate(zip(PROMPTS, printed, strict=True)):
            given = tokenizer(prompt, return_tensors="pt")
            self.agree(number, model(**given).logits[0])
            expected = model.generate(**given, max_new_tokens=32, do_sample=False)
            self.assertEqual(len(numbers(tokens)), 32)
            self.assertEqual(numbers(tokens), expected[0, given["input_ids"].shape[1] :].tolist())


class Qwen3(Logits):
    def test_trained(self):
        self.need("Qwen/Qwen3-0.6B")
        self.check_generation("Qwen/Qwen3-0.6B")


class Models(Logits):
    def random_decoder(self, kind, **options):
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

        self.need(SMOLLM2)
        sizes = {"vocab_size": 49152, "hidden_size": 64, "intermediate_size": 96}
        sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes, **options))
        # A new model's norms and biases are all alike, which would hide a mix-up.
        for parameter in model.requires_grad_(False).parameters():
            parameter.add_(torch.randn_like(parameter) * 0.15)
        model.save_pretrained(self.folder / "model", max_shard_size="5MB")
        AutoTokenizer.from_pretrained(SMOLLM2).save_pretrained(self.folder / "model")
        return self.folder / "model"

    def test_smollm2(self):
        self.need(SMOLLM2)
        self.check_generation(SMOLLM2)

    def test_gpt2(self):
        self.need(GPT2)
        self.check_generation(GPT2)

    def test_random_qwen3(self):
        self.check_generation(self.random_decoder("qwen3", head_dim=32, tie_word_embeddings=True))

    def test_random_llama_3(self):
        rope = {"rope_type": "llama3", "rope_theta": 5e5, "factor": 8.0, "low_freq_factor": 1.0}
        rope |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
        self.check_generation(
            self.random_decoder("llama", rope_parameters=rope, attention_bias=True)
        )

    def test_narrow_weights(self):
        def int8(matrix):
            scale = matrix.abs().amax(1, keepdim=True) / 127
            return (matrix / scale).round() * scale

        model = self.random_decoder("llama")
        self.check_generation(model, "bfloat16", lambda matrix: matrix.bfloat16())
        self.check_generation(model, "float16", lambda matrix: matrix.half())
        self.check_generation(model, "int8", int8)

    def check_classes(self, name):
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        texts = [*OPINIONS, PROMPTS[1], ""]
        batch = AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="pt")
        model = AutoModelForSequenceClassification.from_pretrained(name).requires_grad_(False)
        self.probe("classify", name, texts)
        self.agree(0, model(**batch).logits)

    def test_distilbert(self):
        self.need(SENTIMENT)
        self.check_classes(SENTIMENT)

    def test_bert(self):
        self.need(BERT)
        self.check_classes(BERT)


class Costs(Case):
    def test_nothing_is_compiled_after_the_second_token(self):
        for name in [SMOLLM2, GPT2]:
            self.need(name)
            counts = numbers(self.probe("count", name, ["1, 2, 3, 4, 5, 6, 7, 8, 9, 10,"])[0])
            self.assertEqual(counts[1:], [counts[1]] * 199)

    def check_peak(self, name, parameters, layers, key_width):
        self.need(name, "model.safetensors")
        cache = layers * 2 * key_width * 1024 * 4
        command = [os.environ["TG_MODEL"], "chat", name, "--temperature=0"]
        command += ["--max-new-tokens=200", "--prompt=Tell me a long story about a lighthouse."]
        for weights, size in [("float32", 4), ("bf16", 2), ("int8", 1)]:
            environment = {**os.environ, "TG_CACHE_DIR": str(self.folder / weights)}
            printed = self.output(
                sys.executable, "-c", PEAK, *command, "--weights", weights, env=environment
            )
            peak, limit = int(printed) * 1024, 1.3 * parameters * size + cache + 150e6
            print(f"{name} in {weights}: {peak / 1e6:.0f} MB of {limit / 1e6:.0f} MB")
            with self.subTest(weights):
                self.assertLess(peak, limit)

    def test_memory_of_smollm2(self):
        self.check_peak(SMOLLM2, 134_515_008, 30, 192)

    def test_memory_of_gpt2(self):
        self.check_peak(GPT2, 81_912_576, 6, 768)


class Terminal(Case):
    def start(self, *arguments, **variables):
        """With stdin and stderr on a terminal, whose other end it returns too."""
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        command, environment = [os.environ["TG_MODEL"], *arguments], {**os.environ, **variables}
        child = subprocess.Popen(
            command, env=environment, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE
        )
        self.enterContext(child)
        self.addCleanup(child.kill)
        os.close(theirs)
        return child, ours

    def read_until(self, terminal, wanted):
        shown = b""
        while wanted not in shown:
            shown += os.read(terminal, 1)

    def test_a_download_shows_a_bar_and_serves_huggingface_hub(self):
        self.need(BERT)
        variables = {"HF_HUB_CACHE": str(self.folder), "HF_HUB_DISABLE_PROGRESS_BARS": "0"}
        child, terminal = self.start("sentiment", BERT, "a", **variables)
        self.read_until(terminal, b"100% model.safetensors")
        self.assertEqual(child.wait(), 0)
        self.assertEqual(scan_cache_dir(self.folder).warnings, [])
        ours = hf_hub_download(
            BERT, "model.safetensors", cache_dir=self.folder, local_files_only=True
        )
        self.assertTrue(filecmp.cmp(ours, self.need(BERT, "model.safetensors"), shallow=False))

    def test_an_interrupt_ends_the_answer_alone(self):
        self.need(SMOLLM2)
        child, terminal = self.start("chat", SMOLLM2, "--temperature=0")
        self.read_until(terminal, b"> ")
        os.write(terminal, b"Tell me a long story about a lighthouse.\n")
        child.stdout.read(1)
        child.send_signal(signal.SIGINT)
        self.read_until(terminal, b"> ")
        os.write(terminal, b"\x04")
        self.assertLess(len(child.stdout.read().split()), 100)
        self.assertEqual(child.wait(), 0)


class Labels(Case):
    def test_sentiment(self):
        self.need(SENTIMENT)
        lines = self.output(os.environ["TG_MODEL"], "sentiment", SENTIMENT, *OPINIONS).splitlines()
        # From transformers' pipeline.
        expected = [(b"POSITIVE", 0.99988), (b"NEGATIVE", 0.99979), (b"POSITIVE", 0.99967)]
        for line, (label, score) in zip(lines, expected, strict=True):
            self.assertEqual(line.split()[0], label)
            self.assertAlmostEqual(float(line.split()[1]), score, delta=1e-3)


class Applications(Case):
    def test_the_manuals_programs_work_with_an_installed_tg(self):
        self.need(SENTIMENT)
        self.need(SMOLLM2)
        page = (Path(__file__).parents[4] / "docs/models.md").read_text()

        def blocks(language):
            return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)

        names = ["sentiment", "generate"]
        for name, code in zip(names, blocks("cpp"), strict=True):
            self.assertLess(code.count("\n"), 30)
            (self.folder / f"{name}.cpp").write_text(code)
        (self.folder / "CMakeLists.txt").write_text(blocks("cmake")[0])
        prefix, build = self.folder / "prefix", self.folder / "build"
        self.output("cmake", "--install", os.environ["TG_BUILD"], "--prefix", prefix)
        self.output("cmake", "-S", self.folder, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
        self.output("cmake", "--build", build)
        for name, expected in zip(names, blocks("text"), strict=True):
            self.assertEqual(self.output(build / name).decode(), expected)


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
