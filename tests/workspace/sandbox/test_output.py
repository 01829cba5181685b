import tracemalloc

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from depute.workspace.sandbox import output as output_module
from depute.workspace.sandbox.output import Output


def collect(folder, chunks, limit=100):
    with Output(limit, folder) as output:
        for chunk in chunks:
            output.write(chunk)
    return output.result()


@given(st.lists(st.binary(max_size=90) | st.text(max_size=60).map(str.encode), max_size=6))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_output_fits_the_limit_and_none_is_lost(tmp_path, chunks):
    result, whole = collect(tmp_path, chunks), b"".join(chunks)
    assert len(result.output.encode()) <= 100
    if result.full_output:
        assert result.full_output.read_bytes() == whole
        assert f"{len(whole)} bytes" in result.output
    else:
        assert result.output == whole.decode(errors="replace")


def test_a_flood_keeps_both_ends_in_bounded_memory_and_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(output_module, "MOST_KEPT", 1000)
    chunks = [b"first", *[b"." * 50_000] * 1000, b"last"]
    tracemalloc.start()
    result = collect(tmp_path, chunks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert result.output.startswith("first")
    assert result.output.endswith("last")
    note = "\n[Only the first 1,000 of 50,000,009 bytes are kept.]\n"
    assert result.full_output.read_text() == "first".ljust(1000, ".") + note


def test_output_that_cannot_be_saved_is_still_clipped(tmp_path):
    result = collect(tmp_path / "missing", [b"x" * 500])
    assert result.full_output is None
    assert "500 bytes" in result.output
