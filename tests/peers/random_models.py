"""Small random models of each architecture, saved as Hugging Face folders."""

import tokenizers
import torch
import transformers

SIZES = {
    "vocab_size": 320,
    "hidden_size": 128,
    "intermediate_size": 224,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
SPECIAL = {"bos_token_id": 0, "eos_token_id": 0}
ORIGINAL = {"factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ORIGINAL}

SETTINGS = {
    "llama": ("llama", SIZES),
    "llama-3-tied": ("llama", {**SIZES, "rope_scaling": LLAMA3, "tie_word_embeddings": True}),
    "llama-biased": ("llama", {**SIZES, "attention_bias": True, "mlp_bias": True}),
    "llama-linear": ("llama", {**SIZES, "rope_scaling": {"rope_type": "linear", "factor": 2.0}}),
    "qwen2": ("qwen2", SIZES),
    "qwen2-yarn": ("qwen2", {**SIZES, "rope_scaling": {"rope_type": "yarn", **ORIGINAL}}),
    "qwen3": ("qwen3", {**SIZES, "head_dim": 64}),
    "gpt2": ("gpt2", {"vocab_size": 320, "n_embd": 128, "n_layer": 3, "n_head": 4}),
}


def train_tokenizer(size):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([torch.nn.Linear.__doc__], trainer)
    return tokenizer


def save_random_model(name, folder):
    kind, settings = SETTINGS[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings, **SPECIAL)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # As initialised, norms are ones and biases are zeros, which would hide mistakes in both.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    train_tokenizer(config.vocab_size).save(str(folder / "tokenizer.json"))
    return folder


def load(folder):
    transformers.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
