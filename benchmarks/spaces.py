"""Measures how far a copy of an embedding model moves the fixed texts, and what that does to a stored index.

    python -m benchmarks.spaces MODEL URL OTHER_URL...
    python -m benchmarks.spaces --onnx

The first form takes servers, with the key in WIRECHECK_API_KEY. The second runs copies of all-MiniLM-L6-v2 in this
process, and needs onnxruntime, tokenizers 0.22 and huggingface_hub.

The index holds the first model's vectors of the summaries of the mock's faults. Each query is one of them without its
first three words, embedded by the other model. "Same top 5" is the share of the first model's five best that it finds.
"""

import math
import os
import sys
from functools import partial
from operator import mul

import httpx2

from wirecheck.diff.spaces import compare_vectors, least_cosine_for, spread_of
from wirecheck.mock.faults import FAULTS
from wirecheck.probes.embeddings import FIXED_TEXTS

DOCUMENTS = sorted(each.summary for each in FAULTS.values() if len(each.summary.split()) > 7)[::2][:120]
QUERIES = [text.split(maxsplit=3)[3] for text in DOCUMENTS[::4]]
BEST = 5


def served(model, url, texts):
    headers = {"authorization": f"Bearer {os.environ.get('WIRECHECK_API_KEY', 'none')}"}
    reply = httpx2.post(f"{url}/embeddings", json={"model": model, "input": texts}, headers=headers, timeout=600)
    return [item["embedding"] for item in sorted(reply.raise_for_status().json()["data"], key=lambda i: i["index"])]


def onnx_model(name, file="model", pooling="mean", prefix=""):
    import numpy
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(f"Xenova/{name}", "tokenizer.json"))
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(f"Xenova/{name}", f"onnx/{file}.onnx"), options)

    def vector(text):
        ids = numpy.array([tokenizer.encode(prefix + text).ids])
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        states = session.run(None, inputs)[0][0]
        pooled = states.mean(axis=0) if pooling == "mean" else states[0]
        return (pooled / numpy.linalg.norm(pooled)).tolist()

    return lambda texts: [vector(text) for text in texts]


def best(index, query):
    scores = [sum(map(mul, vector, query)) / math.hypot(*vector) for vector in index]
    return set(sorted(range(len(index)), key=scores.__getitem__)[-BEST:])


def fixed_vectors(embed):
    return {text: embed([text])[0] for text in FIXED_TEXTS}


def measure(first, others):
    index, fixed = first(DOCUMENTS), fixed_vectors(first)
    wanted = [best(index, query) for query in first(QUERIES)]
    print("| Copy | Lowest cosine | Drift | Same top 5 | Verdict |\n|---|---|---|---|---|")
    for name, embed in others.items():
        found = compare_vectors(fixed, fixed_vectors(embed), least_cosine_for(fixed.values()))
        drift = (1 - found.cosine) / spread_of(fixed.values())
        kept = sum(len(best(index, query) & own) for query, own in zip(embed(QUERIES), wanted, strict=True))
        share = kept / (BEST * len(QUERIES))
        print(f"| {name} | {found.cosine:.4f} | {drift:.1%} | {share:.0%} | {found.state} |", flush=True)


def main(arguments):
    if arguments == ["--onnx"]:
        small = partial(onnx_model, "all-MiniLM-L6-v2")
        others = {
            "8 bits": small("model_quantized"),
            "a prefix before each text": small(prefix="query: "),
            "another pooling": small(pooling="first"),
        }
        measure(small(), others)
    elif len(arguments) > 2:
        model, first, *urls = arguments
        measure(partial(served, model, first), {url: partial(served, model, url) for url in urls})
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
