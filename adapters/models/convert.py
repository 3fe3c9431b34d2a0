"""Convert a SmolLM2-style checkpoint from safetensors to GGUF Q8_0.

llama.cpp loads whatever it is given, and a wrong guess about a model shows only as worse answers. So
anything that is not known to convert exactly is refused.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ...core.errors import UsageError

Json = dict[str, Any]
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


def check_convertible(name: str, config: Json, tokenizer: Json, tokenizer_config: Json) -> None:
    if problem := _model_problem(config) or _tokenizer_problem(config, tokenizer, tokenizer_config):
        raise _refusal(name, problem)


def _refusal(name: str, problem: str) -> UsageError:
    return UsageError(
        f"Cannot convert {name}: {problem}. Use a GGUF file of it, as local:OWNER/REPO/FILE.gguf."
    )


def _model_problem(config: Json) -> str | None:
    if config.get("architectures") != ["LlamaForCausalLM"]:
        return f"its architecture is {config.get('architectures')}, not LlamaForCausalLM"
    for setting in ("rope_scaling", "rope_interleaved", "attention_bias", "mlp_bias", "quantization_config"):
        if config.get(setting):
            return f"it uses {setting}"
    if _rope(config).get("rope_type", "default") != "default":
        return "it uses rope_scaling"
    if config.get("hidden_act", "silu") != "silu":
        return f"its activation is {config['hidden_act']}"
    if config.get("head_dim") not in (None, config["hidden_size"] // config["num_attention_heads"]):
        return "its attention heads do not add up to its hidden size"
    if config["hidden_size"] % 32 or config["intermediate_size"] % 32:
        return "its layers do not divide into blocks of 32"
    return None


def _tokenizer_problem(config: Json, tokenizer: Json, tokenizer_config: Json) -> str | None:
    model: Json = tokenizer.get("model") or {}
    splitter: Json = tokenizer.get("pre_tokenizer") or {}
    finisher: Json = tokenizer.get("post_processor") or {}
    match splitter.get("pretokenizers"):
        case [
            {"type": "Digits", "individual_digits": True},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
        ]:
            plain = not (
                tokenizer.get("normalizer") or model.get("byte_fallback") or model.get("ignore_merges")
            )
        case _:
            plain = False
    if not plain or model.get("type") != "BPE" or finisher.get("type", "ByteLevel") != "ByteLevel":
        return "its tokenizer does not split text as SmolLM2's does"
    if any(token["id"] >= config["vocab_size"] for token in tokenizer["added_tokens"]):
        return "its tokenizer has more tokens than the model"
    if not isinstance(tokenizer_config.get("chat_template"), str):
        return "it has no chat template, so it is not a chat model"
    return None


def _rope(config: Json) -> Json:
    return config.get("rope_parameters") or config


def convert(
    name: str,
    config: Json,
    tokenizer: Json,
    tokenizer_config: Json,
    shards: list[Path],
    target: Path,
    progress: Callable[[int, int], None],
) -> None:
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    _describe_model(writer, config)
    _describe_tokenizer(writer, config, tokenizer, tokenizer_config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": _key_value_heads(config)}
    done, total = 0, sum(shard.stat().st_size for shard in shards)
    for source, kind, stored in (tensor for shard in shards for tensor in _tensors(name, shard)):
        if source.endswith("rotary_emb.inv_freq"):
            continue
        known_as = names.get_name(source, try_suffixes=(".weight",))
        if known_as is None:
            raise _refusal(name, f"its tensor {source} is unknown")
        # bfloat16 is the upper half of a float32.
        values = (
            (stored.astype(np.uint32) << 16).view(np.float32) if kind == "BF16" else stored.astype(np.float32)
        )
        if count := heads.get(source.split(".")[-2]):
            # Transformers rotates a head's first half against its second; llama.cpp rotates neighbours.
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        if values.ndim == 1:
            writer.add_tensor(known_as, values)
        else:
            q8 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(known_as, gguf.quantize(values, q8), raw_dtype=q8)  # pyright: ignore[reportUnknownMemberType]
        done += stored.nbytes
        progress(done, total)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    progress(total, total)


def _tensors(name: str, shard: Path) -> Iterator[tuple[str, str, NDArray[Any]]]:
    """A safetensors file is the length of a JSON header, that header, and the raw arrays."""
    with shard.open("rb") as file:
        header: Json = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        origin = file.tell()
        for tensor, entry in header.items():
            if entry["dtype"] not in _STORED_AS:
                raise _refusal(name, f"its weights are {entry['dtype']}")
            start, end = entry["data_offsets"]
            file.seek(origin + start)
            values = np.frombuffer(file.read(end - start), _STORED_AS[entry["dtype"]])
            yield tensor, entry["dtype"], values.reshape(entry["shape"])


def _key_value_heads(config: Json) -> int:
    return config.get("num_key_value_heads") or config["num_attention_heads"]


def _describe_model(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_value_heads(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(float(_rope(config).get("rope_theta", 10_000)))


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: Json, tokenizer: Json, tokenizer_config: Json
) -> None:
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    for text, index in vocabulary.items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    for role, add in (("bos_token", writer.add_bos_token_id), ("eos_token", writer.add_eos_token_id)):
        match tokenizer_config.get(role):
            case {"content": str(text)} | str(text):
                add(tokens.index(text))
            case _:
                add(config[f"{role}_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer_config["chat_template"])
