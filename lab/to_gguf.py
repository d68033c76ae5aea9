"""Converts SmolLM2 or SmolLM3 (bf16 safetensors) to a GGUF file. Needs only gguf and numpy.

Usage: to_gguf.py MODEL_FOLDER OUTPUT_FILE [Q4_0]
"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np

PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}


def write_shape(writer, config):
    heads = config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_quantization_version(2)


def write_tokenizer(writer, config, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    vocabulary |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    kinds = gguf.TokenType
    added = {
        token["id"]: kinds.CONTROL if token["special"] else kinds.USER_DEFINED for token in tokenizer["added_tokens"]
    }
    writer.add_token_types([added.get(token, kinds.NORMAL) for token in range(len(vocabulary))])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = json.loads((folder / "tokenizer_config.json").read_bytes()).get("chat_template")
    writer.add_chat_template(template or (folder / "chat_template.jinja").read_text("utf-8"))


def write_tensors(writer, config, file, kind):
    raw = np.memmap(file, dtype=np.uint8, mode="r")
    data_start = 8 + struct.unpack("<Q", raw[:8])[0]
    entries = json.loads(bytes(raw[8:data_start]))
    entries.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for source_name, entry in entries.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{source_name} is {entry['dtype']}, and only BF16 is read")
        start, end = (data_start + offset for offset in entry["data_offsets"])
        values = (np.array(raw[start:end]).view("<u2").astype("<u4") << 16).view("<f4").reshape(entry["shape"])
        # llama.cpp wants the two halves of each rotary head interleaved.
        if heads := rotated.get(source_name.split(".")[-2]):
            values = values.reshape(heads, 2, len(values) // heads // 2, -1).swapaxes(1, 2).reshape(values.shape)
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if values.ndim == 2:
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, values)


def main(folder, output, kind="Q8_0"):
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, config["model_type"])
    writer.add_name(folder.name)
    write_shape(writer, config)
    write_tokenizer(writer, config, folder)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}"])
    for file in sorted(folder.glob("*.safetensors")):
        write_tensors(writer, config, file, gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
