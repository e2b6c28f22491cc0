"""Runs the examples in README.md and docs/*.md, and follows their links.

Each page runs from top to bottom in a scratch folder that holds a copy of `conf/`.

- A `python` block is executed, and shares its names with the page's other blocks. If it starts
  with `>>>` it is a doctest.
- In a `console` block, each `$ capsched ...` line is run. The lines below it must be what it
  prints, standard error first; `...` stands for any text. If none are shown, it must succeed.
- A block with a title, as in ```yaml title="jobs.yaml"```, is saved under that name.
- A file that the page downloads with `curl -O` comes from ../shared/data, or the page is skipped.
- Nothing else is run: use `sh` for other commands, and `py` for fragments of Python.
"""

from __future__ import annotations

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
DOWNLOAD = re.compile(r"^curl -O \S+/(\S+)$", re.MULTILINE)
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
PROGRESS = re.compile(r"^run [\d,]+ of at most .*\n", re.MULTILINE)  # on a slow machine


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_do_what_the_page_says(page, tmp_path, monkeypatch, request):
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    for name in DOWNLOAD.findall(text):
        shutil.copy(next(request.getfixturevalue("shared_data").rglob(name)), name)
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, title, body = block.groups()
        line = text.count("\n", 0, block.start(3))
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            run_python(body, names, page, line)
        elif language == "console":
            for command, shown in COMMAND.findall(body):
                run_command(command, shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in LINK.findall(prose(page)):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = {ROOT / file for file, _ in LINK.findall(prose(ROOT / "README.md"))}
    assert set(ROOT.glob("docs/*.md")) <= linked


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them."""
    titles = HEADING.findall(prose(page).lower())
    return [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def run_python(body, names, page, line):
    if body.startswith(">>>"):
        test = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), line)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
        assert not runner.run(test, clear_globs=False).failed
        names.update(test.globs)
    else:
        exec(compile("\n" * line + body, page, "exec"), names)


def run_command(command, shown):
    program, *arguments = shlex.split(command.replace("\\\n", " "), comments=True)
    assert program == "capsched", f"{command}: put other commands in an sh block"
    done = subprocess.run(
        [sys.executable, "-m", "capsched", *arguments],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, "PYTHONUTF8": "1"},
        check=False,
    )
    printed = PROGRESS.sub("", done.stderr) + done.stdout
    if not shown.strip():
        assert done.returncode == 0, printed
    elif not doctest.OutputChecker().check_output(shown.strip(), printed.strip(), doctest.ELLIPSIS):
        assert printed == shown, command
