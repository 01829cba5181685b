"""What a Hugging Face checkpoint's small files say about it, and whether it can be converted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gguf
import msgspec
from msgspec import Struct

from depute.core.errors import UsageError

REQUIRED_FILES = ("config.json", "tokenizer.json")
OPTIONAL_FILES = ("tokenizer_config.json", "chat_template.jinja")

_ARCHITECTURES = {
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
    "llama": gguf.MODEL_ARCH.LLAMA,
    "granite": gguf.MODEL_ARCH.GRANITE,
}

# llama.cpp knows each way of splitting text into words by a name. These are the steps that each name means.
_PRE_TOKENIZERS: dict[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+",
        "ByteLevel",
    ): "llama-bpe",
}


class Config(Struct, kw_only=True):
    """The part of config.json that shapes the network."""

    model_type: str
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float = 10_000
    rope_scaling: dict[str, Any] | None = None
    rope_parameters: dict[str, Any] | None = None
    """Where newer checkpoints keep the two fields above."""
    attention_multiplier: float | None = None
    embedding_multiplier: float | None = None
    residual_multiplier: float | None = None
    logits_scaling: float | None = None

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def rope(self) -> dict[str, Any]:
        return {"rope_theta": self.rope_theta} | (self.rope_parameters or self.rope_scaling or {})


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: Config
    architecture: gguf.MODEL_ARCH
    tokenizer: dict[str, Any]
    pre_tokenizer: str

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        """Needs none of the weights, so a model that cannot be converted is refused before they download."""

        def refusal(reason: str) -> UsageError:
            return UsageError(
                f"{name} cannot be converted: {reason}. Name a repository of GGUF files instead."
            )

        try:
            fields, tokenizer = (
                msgspec.json.decode((folder / file).read_bytes(), type=dict[str, Any])
                for file in REQUIRED_FILES
            )
            if (kind := fields.get("model_type")) not in _ARCHITECTURES:
                raise refusal(f"its architecture is {kind}, and depute converts {', '.join(_ARCHITECTURES)}")
            config = msgspec.convert(fields, Config)
        except msgspec.MsgspecError as error:
            raise refusal(f"its configuration is not understood ({error})") from None
        if config.rope.get("rope_type", config.rope.get("type", "default")) != "default":
            raise refusal("it scales its rotary embeddings")
        if "quantization_config" in fields:
            raise refusal("its weights are already quantised")
        if not (pre_tokenizer := _PRE_TOKENIZERS.get(_splitting_steps(tokenizer))):
            raise refusal("its tokenizer is of a kind that depute does not know")
        return cls(folder, config, _ARCHITECTURES[config.model_type], tokenizer, pre_tokenizer)


def _splitting_steps(tokenizer: dict[str, Any]) -> tuple[str, ...]:
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = splitter.get("pretokenizers", [splitter])
    return tuple(step.get("pattern", {}).get("Regex") or step.get("type", "") for step in steps)
