"""Text embedding with real models."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tqdm import tqdm

from scripts import venv

Vectors = NDArray[np.float32]

MINILM = "all-MiniLM-L6-v2"
_MAX_TOKENS = 256
_BATCH = 16


def normalized(vectors: Vectors) -> Vectors:
    """Scale each row to length 1."""
    unit: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


def _minilm_file(name: str) -> str:
    repository = f"Xenova/{MINILM}"
    try:
        return str(hf_hub_download(repository, name, local_files_only=True))
    except LocalEntryNotFoundError:
        return str(hf_hub_download(repository, name))


@cache
def _minilm_session() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A batch for each core beats all cores on one batch.
    # The int8 weights run 1.8 times as fast, and their vectors are within cosine 0.99.
    return onnxruntime.InferenceSession(_minilm_file("onnx/model_quantized.onnx"), options)


def _minilm_batch(batch: list[list[int]]) -> Vectors:
    tokens = np.zeros((len(batch), max(map(len, batch))), dtype=np.int64)
    mask = np.zeros_like(tokens)
    for row, ids in enumerate(batch):
        tokens[row, : len(ids)] = ids
        mask[row, : len(ids)] = 1
    inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
    states = _minilm_session().run(None, inputs)[0]
    return normalized(np.einsum("btd,bt->bd", states, mask.astype(np.float32)))


def _embed_with_minilm(texts: Sequence[str]) -> Vectors:
    _minilm_session()  # Load it once, before the threads ask for it.
    tokenizer = Tokenizer.from_file(_minilm_file("tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    ids = [encoding.ids for encoding in tokenizer.encode_batch(list(texts))]
    order = np.argsort([len(row) for row in ids])  # Rows of a like length need little padding.
    batches = ([ids[i] for i in order[at : at + _BATCH]] for at in range(0, len(ids), _BATCH))
    parts = []
    with (
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
        tqdm(total=len(ids), desc="Embedding", unit=" texts", delay=1, leave=False) as progress,
    ):
        for part in pool.map(_minilm_batch, batches):
            parts.append(part)
            progress.update(len(part))
    vectors: Vectors = np.concatenate(parts)[np.argsort(order)]
    return vectors


@cache
def _sentence_transformer(name: str) -> Any:
    venv.install("models")
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})  # To int8, for speed.


def embed(texts: Sequence[str], model: str = MINILM) -> Vectors:
    """Return a unit vector for each text, from a Sentence Transformers model with int8 weights."""
    if model == MINILM:
        return _embed_with_minilm(texts)
    return normalized(
        _sentence_transformer(model).encode(list(texts), batch_size=_BATCH, show_progress_bar=True)
    )
