from hilbench.cli.bar import Bar


def play():
    with Bar() as bar:
        bar.stage("loading [red]it")
        bar.update(description="half way", completed=1, total=2)


def test_a_log_gets_the_stages_and_no_bar(capsys, monkeypatch):
    monkeypatch.setattr("rich.console.Console.is_terminal", False)
    play()
    assert tuple(capsys.readouterr()) == ("", "loading [red]it\n")


def test_a_terminal_gets_the_bar_on_stderr(capsys, monkeypatch):
    monkeypatch.setattr("rich.console.Console.is_terminal", True)
    monkeypatch.setenv("TERM", "xterm")
    play()
    out, err = capsys.readouterr()
    assert out == ""
    assert "half way" in err
