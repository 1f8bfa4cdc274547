"""Progress output when stderr is a pipe or a log file."""

from beliefkit.cli import output


def test_long_task_prints_periodic_lines_with_remaining_time(monkeypatch, capsys):
    clock = iter([0, 1, 5, 61, 62, 121])
    monkeypatch.setattr(output, "monotonic", lambda: next(clock))
    with output.show_progress("Trials") as advance:
        for completed_count in (50, 51, 60, 61, 100):
            advance(completed_count, 100)
        captured = capsys.readouterr()
    assert captured.err == "Trials: 60 of 100, about 4 min left\nTrials: 100 of 100\n"
    assert not captured.out


def test_short_task_prints_nothing(capsys):
    with output.show_progress("Trials") as advance:
        advance(1, 1)
    assert not capsys.readouterr().err
