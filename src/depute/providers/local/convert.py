"""Turns a safetensors checkpoint into a quantised GGUF file, holding only a slice of one tensor at a time."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantisation
from numpy.typing import NDArray

from depute.core.errors import UsageError
from depute.providers.local.checkpoint import Checkpoint
from depute.providers.local.safetensors import Tensor, list_tensors

_VALUES_IN_A_SLICE = 1 << 20
_BLOCK = 32
# Four bits a weight ruin a smaller model, which is quick enough at eight.
_FOUR_BITS_FROM = 1_000_000_000


def largest_size(weight_bytes: int) -> int:
    """An upper estimate of the GGUF file that 16-bit weights of this size become."""
    share = 0.35 if weight_bytes >= 2 * _FOUR_BITS_FROM else 0.6
    return int(weight_bytes * share)


def convert(
    checkpoint: Checkpoint, weights: list[Path], target: Path, report: Callable[[int, int], None]
) -> None:
    """Writes `target`, and reports the bytes of weights written and their total."""
    tensors = _by_gguf_name(checkpoint, [tensor for file in weights for tensor in list_tensors(file)])
    is_large = sum(math.prod(tensor.shape) for tensor in tensors.values()) >= _FOUR_BITS_FROM
    kinds = {name: _quantisation(name, tensor, is_large) for name, tensor in tensors.items()}
    sizes = {
        name: math.prod(gguf.quant_shape_to_byte_shape(tensors[name].shape, kinds[name])) for name in kinds
    }

    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[checkpoint.architecture])
    _describe_network(writer, checkpoint)
    _describe_vocabulary(writer, checkpoint)
    for name, tensor in tensors.items():
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), sizes[name], kinds[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()

    # The writer takes only whole tensors, and a large one is a gigabyte once widened.
    done, total = 0, sum(sizes.values())
    with target.open("ab") as stream:
        for name, tensor in tensors.items():
            writer.write_padding(stream, stream.tell())
            for rows in _slices(name, tensor, checkpoint.config.head_size):
                done += stream.write(gguf.quantize(rows, kinds[name]).tobytes())
            report(done, total)
        writer.write_padding(stream, stream.tell())


def _by_gguf_name(checkpoint: Checkpoint, tensors: list[Tensor]) -> dict[str, Tensor]:
    names = gguf.get_tensor_name_map(checkpoint.architecture, checkpoint.config.num_hidden_layers)
    renamed = {}
    for tensor in tensors:
        if tensor.name.endswith(".inv_freq"):  # the engine computes these
            continue
        if not (name := names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))):
            raise UsageError(f"The model cannot be converted: depute does not know its tensor {tensor.name}.")
        renamed[name] = tensor
    return renamed


def _quantisation(name: str, tensor: Tensor, is_large: bool) -> Quantisation:
    if len(tensor.shape) == 1:
        return Quantisation.F32
    if tensor.row_length % _BLOCK:
        return Quantisation.F16
    return Quantisation.Q4_0 if is_large and name.startswith("blk.") else Quantisation.Q8_0


def _slices(name: str, tensor: Tensor, head_size: int) -> Iterator[NDArray[np.float32]]:
    whole_heads = max(1, _VALUES_IN_A_SLICE // (tensor.row_length * head_size)) * head_size
    for start in range(0, tensor.shape[0], whole_heads):
        rows = tensor.rows(start, whole_heads)
        if ".attn_q." in name or ".attn_k." in name:
            # Hugging Face rotates row i of a head with row i + half; llama.cpp rotates neighbours.
            rows = rows.reshape(-1, 2, head_size // 2, tensor.row_length).swapaxes(1, 2).reshape(rows.shape)
        yield rows


def _describe_network(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    config = checkpoint.config
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads or config.num_attention_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    for add_scale, scale in (
        (writer.add_attention_scale, config.attention_multiplier),
        (writer.add_embedding_scale, config.embedding_multiplier),
        (writer.add_residual_scale, config.residual_multiplier),
        (writer.add_logit_scale, config.logits_scaling),
    ):
        if scale is not None:
            add_scale(scale)


def _describe_vocabulary(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    size = checkpoint.config.vocab_size
    tokens = [f"[PAD{number}]" for number in range(size)]
    types = [gguf.TokenType.UNUSED] * size
    for text, number in checkpoint.tokenizer["model"]["vocab"].items():
        tokens[number], types[number] = text, gguf.TokenType.NORMAL
    for added in checkpoint.tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(checkpoint.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    special = gguf.SpecialVocab(checkpoint.folder, load_merges=True, n_vocab=size)
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)
