"""Saves tiny random encoders here, each with the vectors that its own library gives.

Run it in an environment of its own, with sentence-transformers and model2vec.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

HERE, SIZE = Path(__file__).parent, 8
WORDS = "[CLS] [PAD] [SEP] [UNK] query passage : my card was stolen rye bread tea"
TEXTS = ["My card was stolen", "rye", "tea and bread", "my rye bread was tea " * 5]
PROMPTS = {"prompts": {"query": "query: ", "document": "passage: "}}
KEPT = ("tokenizer.json", "modules.json", "model.safetensors", "config.json")
KEPT += ("sentence_bert_config.json", "config_sentence_transformers.json")


def tokenizer():
    made = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS.split())}, "[UNK]"))
    made.normalizer, made.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    ends = [("[CLS]", 0), ("[SEP]", 2)]
    made.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=ends)
    return made


def network(kind):
    sizes = {"hidden_size": SIZE, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 4}
    sizes |= {"vocab_size": len(WORDS.split()), "max_position_embeddings": 40, "pad_token_id": 1}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    for tensor in model.parameters():
        torch.nn.init.normal_(tensor, 0, 0.6)
    model.save_pretrained(folder := tempfile.mkdtemp())
    special = {"pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer(), **special)
    wrapped.save_pretrained(folder)
    return modules.Transformer(folder)


def encoders():
    pool, dense = modules.Pooling, modules.Dense
    yield "bert", [network("bert"), pool(SIZE, "cls"), dense(SIZE, 6), modules.Normalize()], {}
    yield "mpnet", [network("mpnet"), pool(SIZE, "lasttoken")], {}
    modes = ("weightedmean", "max", "mean_sqrt_len_tokens")
    yield "roberta", [network("xlm-roberta"), pool(SIZE, modes, include_prompt=False)], PROMPTS
    layers = [modules.LayerNorm(SIZE), modules.Normalize()]
    layers.append(dense(SIZE, 6, bias=False, activation_function=None, use_residual=True))
    yield "distilbert", [network("distilbert"), pool(SIZE, "mean"), *layers], {}
    yield "static", [modules.StaticEmbedding(tokenizer(), embedding_dim=SIZE)], {}


def main():
    torch.manual_seed(0)
    vectors, random = {}, np.random.default_rng(0)
    for folder in filter(Path.is_dir, HERE.iterdir()):
        shutil.rmtree(folder)
    for name, parts, options in encoders():
        SentenceTransformer(modules=parts, **options).save(str(HERE / name))
        model = SentenceTransformer(str(HERE / name))
        vectors[name] = model.encode(TEXTS, prompt_name="query" if options else None)
    table, count = random.normal(size=(5, SIZE)).astype(np.float32), len(WORDS.split())
    rows, weights = random.integers(5, size=count), random.random(count, np.float32)
    static = StaticModel(table, tokenizer(), weights=weights, token_mapping=rows, normalize=True)
    static.save_pretrained(HERE / "model2vec")
    vectors["model2vec"] = StaticModel.from_pretrained(HERE / "model2vec").encode(TEXTS)
    for path in HERE.glob("*/**/*"):
        if path.is_file() and path.name not in KEPT:
            path.unlink()
        elif path.suffix == ".json":
            path.write_text(json.dumps(json.loads(path.read_text())) + "\n")
    rounded = {name: one.astype(float).round(4).tolist() for name, one in vectors.items()}
    (HERE / "vectors.json").write_text(json.dumps({"texts": TEXTS, "vectors": rounded}) + "\n")


if __name__ == "__main__":
    main()
