"""Runs the examples of the README and the manual, and compares the output that they show."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```\n(?:\s*^```text\n(.*?)^```\n)?", re.M | re.S)
LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)")


def lines(text):
    return [line.rstrip() for line in text.strip("\n").rstrip().splitlines()]


@pytest.mark.filterwarnings("ignore::pyglm.errors.PyglmWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code, shown in BLOCK.findall(page.read_text("utf-8")):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, None)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(test, clear_globs=False).failed, capsys.readouterr().out
            namespace = test.globs
            continue
        exec(compile(code, page.name, "exec"), namespace)  # noqa: S102
        printed = capsys.readouterr().out
        if shown:
            assert lines(printed) == lines(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []
