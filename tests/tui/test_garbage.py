from depute.tui import garbage


def test_garbage_is_collected_only_when_it_is_due_and_nobody_types(monkeypatch):
    now, waiting, collections = 100, 500, []
    monkeypatch.setattr(garbage, "monotonic", lambda: now)
    monkeypatch.setattr(garbage.gc, "get_count", lambda: (0, 0, waiting))
    monkeypatch.setattr(garbage.gc, "collect", lambda: collections.append(now))
    collector = garbage.Collector()
    collector.note_key()
    for now, waiting in ((101, 500), (103, 1), (105, 500)):  # noqa: B007
        collector.collect_in_a_pause()
    assert collections == [105]
