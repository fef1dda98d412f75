"""llama.cpp's server, with a small real model that is converted for it from safetensors."""

import json
from pathlib import Path

import gguf
import httpx
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

from tests.service.processes import Process, need

_FILES = "config.json", "tokenizer.json", "tokenizer_config.json"


class LlamaServer(Process):
    """`name` is that of a SmolLM2 model on Hugging Face."""

    def __init__(self, directory, name, key):
        super().__init__(directory)
        self.program, self.key = need("llama-server"), key
        self.url = f"http://127.0.0.1:{self.port}/v1"
        folder = snapshot_download(name, allow_patterns=[*_FILES, "model.safetensors"])
        _convert(Path(folder), self.directory / "model.gguf")

    def __exit__(self, *_):
        self.kill()
        (self.directory / "model.gguf").unlink()

    def command(self):
        place = ["--host", "127.0.0.1", "--port", str(self.port), "--api-key", self.key]
        # Its threads spin, so a second one is very slow on a loaded machine.
        size = ["--ctx-size", "2048", "--parallel", "2", "--threads", "1"]
        return [self.program, "--model", "model.gguf", "--offline", *place, *size]

    def is_up(self):
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False


def _convert(folder, path):
    config, tokenizer, chat = (json.loads((folder / name).read_bytes()) for name in _FILES)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    numbers, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(numbers, key=numbers.get)
    special = {one["content"] for one in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if one in special else kinds.NORMAL for one in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        weights = bits.view(np.float32).reshape(shape := tensor["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary pairs.
            weights = weights.reshape(count, 2, -1, shape[1]).swapaxes(1, 2).reshape(shape)
        stored = weights.astype(np.float16) if weights.ndim > 1 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
