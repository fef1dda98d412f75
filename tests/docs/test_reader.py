"""A wrong page fails, and no page reaches a server other than its own."""

import socket

import pytest

from tests.docs.reader import follow


def fenced(language, code):
    return f"```{language}\n{code}\n```\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        (fenced("sh", "curl localhost:8000/v1/models/absent\necho on"), "404"),
        (fenced("sh", "oplt inspect absent.oplt | cat"), "Exit code 1"),
        (fenced("sh", "redis-cli NONSENSE"), "unknown command"),
        (fenced("sh", 'echo \'{"k": 1}\'\n# {"k": 2}'), "The page shows"),
        (fenced("sh", "echo rye") + "<!-- output -->\n" + fenced("text", "oat"), "The page shows"),
        (fenced("python", "10 + 2  # 1"), "The page shows"),
        (fenced("pycon", ">>> 1 + 1\n3"), "Expected"),
        (fenced("", "oplt --version"), "needs a mark"),
    ],
    ids=lambda value: value.split()[-1] if "```" not in value else "",
)
def test_a_wrong_page_fails(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path)


@pytest.mark.slow
def test_real_output_is_compared_only_on_the_real_file(tmp_path, monkeypatch):
    page = fenced("sh", "echo rye") + "<!-- real output -->\n" + fenced("text", "oat")
    monkeypatch.delenv("TUTORIAL_FILE", raising=False)
    follow(page, tmp_path / "stand-in")
    monkeypatch.setenv("TUTORIAL_FILE", "cooking.stackexchange.txt")
    with pytest.raises(AssertionError, match="The page shows"):
        follow(page, tmp_path / "real")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("sh", "curl -m 5 http://127.0.0.1:PORT/", "Exit code 7"),
        ("sh", "redis-cli -p PORT ping", "page's servers"),
        ("sh", "oplt export a.oplt --url http://127.0.0.1:PORT", "page's servers"),
        ("python", "import socket; socket.socket().connect(('127.0.0.1', PORT))", "page's servers"),
    ],
    ids=["curl", "redis-cli", "oplt", "python"],
)
def test_another_port_is_out_of_reach(language, code, complaint, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        page = fenced(language, code.replace("PORT", str(bystander.getsockname()[1])))
        with pytest.raises(AssertionError, match=complaint):
            follow(page, tmp_path)
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
