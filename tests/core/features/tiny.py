"""A real ONNX encoder, small enough to be built here: it knows a few words of three topics."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOPICS = ("card visa stolen took thief", "bread loaf rye sourdough", "tea leaves brew oolong")
SIZE = 16
MEAN = {"pooling_mode": "mean"}


def build(folder, seed=0, pooling=MEAN):
    random, words, vectors = np.random.default_rng(seed), ["?"], [np.zeros(SIZE)]
    for axis, topic in enumerate(TOPICS):
        for word in topic.split():
            words.append(word)
            vectors.append(np.eye(SIZE)[axis] + random.normal(0, 0.1, SIZE))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.array(vectors, np.float32), "table")],
    )
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "onnx/model.onnx")
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    write(folder, {"1_Pooling/config.json": pooling} if pooling else {})
    return str(folder)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
