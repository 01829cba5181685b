import numpy as np
import pytest

from depute.providers.local import convert
from tests.providers.local import tiny
from tests.providers.local.tiny import HEAD, HEADS, SHARED_HEADS


def next_token_scores(tokens):
    """A Llama layer as Hugging Face lays it out, which is the oracle for the converted one."""
    w = {name.split(".")[-2]: values for name, values in tiny.weights().items()}
    count = len(tokens)

    def normed(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[name]

    def heads(x, name):
        split = (x @ w[name].T).reshape(count, -1, HEAD).swapaxes(0, 1)
        return split if name == "q_proj" else split.repeat(HEADS // SHARED_HEADS, axis=0)

    def rotated(x):
        angles = np.tile(np.outer(np.arange(count), 100.0 ** -(np.arange(0, HEAD, 2) / HEAD)), 2)
        first, second = np.split(x, 2, axis=-1)
        return x * np.cos(angles) + np.concatenate([-second, first], axis=-1) * np.sin(angles)

    x = w["embed_tokens"][tokens]
    h = normed(x, "input_layernorm")
    attention = np.exp(
        rotated(heads(h, "q_proj"))[:, -1:] @ rotated(heads(h, "k_proj")).swapaxes(1, 2) / HEAD**0.5
    )
    x = x[-1] + (attention / attention.sum(-1, keepdims=True) @ heads(h, "v_proj")).ravel() @ w["o_proj"].T
    h = normed(x, "post_attention_layernorm")
    gate = h @ w["gate_proj"].T
    x = x + (gate / (1 + np.exp(-gate)) * (h @ w["up_proj"].T)) @ w["down_proj"].T
    return normed(x, "norm") @ w["lm_head"].T


async def test_the_engine_computes_what_the_checkpoint_does(model):
    tokens = list(b"A row out of place would show.")
    # The scores come before the grammar. Without one, a token that is half a character would withhold them.
    question = {"prompt": tokens, "n_predict": 1, "n_probs": 20, "grammar": 'root ::= "a"'}
    reply = await model._engine._ask("/completion", question)

    scores = next_token_scores(tokens)
    expected = scores - np.log(np.exp(scores).sum())
    likeliest = reply["completion_probabilities"][0]["top_logprobs"]
    assert [each["logprob"] for each in likeliest] == pytest.approx(
        [expected[each["id"]] for each in likeliest], abs=0.2
    )


def test_the_size_of_a_slice_does_not_change_the_file(make_gguf, gguf_file, monkeypatch):
    monkeypatch.setattr(convert, "_VALUES_IN_A_SLICE", 1)
    assert make_gguf().read_bytes() == gguf_file.read_bytes()


async def test_a_large_model_gets_four_bits_and_still_runs(make_gguf, gguf_file, monkeypatch, tmp_path):
    monkeypatch.setattr(convert, "_FOUR_BITS_FROM", 1)
    file = make_gguf()
    assert file.stat().st_size < 0.85 * gguf_file.stat().st_size
    model = await tiny.load(file, tmp_path)
    try:
        assert (await model.complete(tiny.request(), tiny.Watcher())).usage.output_tokens
    finally:
        await model.aclose()
