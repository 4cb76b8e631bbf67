#!/usr/bin/env python3
"""Judge convert's vocabularies and tokenize by tokenizers, sentencepiece and llama-tokenize.

Each family's tokenizer is trained on the text. Folders of real models can be given too.
"""

import json
import random
import tempfile
from pathlib import Path

import sentencepiece
import tokenizers
import transformers
from running import Score, Tenon, parser, run
from tokenizers import pre_tokenizers

WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
CASED = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
)
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
PATTERNS = {
    "llama-bpe": WORDS + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES,
    "qwen2": WORDS + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES,
    "tekken": CASED + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES,
}
SIZE = 2000
ODD = [
    *" \t\n\x85\xa0\u180e\u2003\u200b\u3000aZ\xe9\u01c5\u0301\u0323\u0416\u4e2d\u0627\u0915\u093f",
    *"1\xb2\u0663\u1100\u1161/.'<\u212a\u017f\U0001f642",
    *["'s", "'LL", "  ", "\n\n", "the", "123456", "<|endoftext|>"],
]


def save_model(folder):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(vocab_size=SIZE, num_attention_heads=1, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


def train_bpe(family, text, folder):
    whole_words = family != "qwen2"
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=whole_words))
    split = pre_tokenizers.Split(tokenizers.Regex(PATTERNS[family]), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    if family == "qwen2":
        tokenizer.normalizer = tokenizers.normalizers.NFC()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=SIZE,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=as_bytes.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([text], trainer)
    tokenizer.save(str(save_model(folder) / "tokenizer.json"))
    return folder


def train_sentencepiece(text, folder):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text.splitlines()),
        model_prefix=save_model(folder) / "tokenizer",
        vocab_size=SIZE,
        model_type="bpe",
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    return folder


def restate(original, folder):
    """The SentencePiece model as transformers saves it, in tokenizer.json alone."""
    transformers.LlamaTokenizer.from_pretrained(original).save_pretrained(save_model(folder))
    (folder / "tokenizer.model").unlink(missing_ok=True)
    return folder


def expected_ids(folder, text):
    if (folder / "tokenizer.model").exists():
        return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model")).encode(text)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return tokenizer.encode(text, add_special_tokens=False).ids


def main():
    options = parser(__doc__)
    options.add_argument("--llama-cpp", type=Path, required=True, help="its folder of programs")
    options.add_argument("--text", type=Path, required=True)
    options.add_argument("folders", nargs="*", type=Path)
    arguments = options.parse_args()
    tenon, score = Tenon(arguments), Score()
    transformers.logging.disable_progress_bar()
    prose = arguments.text.read_text()[:200_000]
    odd = "".join(random.Random(0).choices(ODD, k=20_000))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folders = [train_bpe(family, prose + odd, scratch / family) for family in PATTERNS]
        original = train_sentencepiece(prose, scratch / "sentencepiece")
        folders += [original, restate(original, scratch / "restated"), *arguments.folders]
        for folder in folders:
            tenon("convert", folder, "-o", scratch / "m.gguf")
            words = ["-m", scratch / "m.gguf", "-f", scratch / "text", "--no-bos", "--ids"]
            for label, text in ("odd characters", odd), ("prose", prose):
                (scratch / "text").write_text(text)
                ids = json.loads(tenon("tokenize", *words))
                score.check(
                    ids == expected_ids(folder, text),
                    f"{folder.name}, {label}: {len(ids)} tokens, against its own tokenizer",
                )
            theirs = run(arguments.llama_cpp / "llama-tokenize", *words, "--no-escape").stdout
            score.check(ids == json.loads(theirs), f"{folder.name}, prose: against llama-tokenize")
    score.finish()


if __name__ == "__main__":
    main()
