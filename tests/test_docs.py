"""Each page runs from top to bottom, in a folder with the examples and a stand-in for the LLM.

A block with a title is a file. A `text` block is what the block before it prints.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import guardrails_gt
from guardrails_gt import curation, evaluation, testing
from tests.support.command import ROOT
from tests.support.llm_reports import claim, report

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FEE = "A return label costs $4.99."


def blocks(page):
    return [token for token in MarkdownIt().parse(page.read_text("utf-8")) if token.type == "fence"]


def stand_in(request):
    if "response_format" in request.body:
        return report(claim("The slip is $4.99.", evidence=FEE))
    if "passage" in json.dumps(request.body):
        return json.dumps({"references": [{"question": "Is a label free?", "answer": FEE}]})
    return FEE


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block.info == "python" for block in blocks(page))],
    ids=lambda page: page.name,
)
def test_the_code_of_a_page_does_what_the_page_says(page, cli, openai_server, monkeypatch, capsys):
    shutil.copy(ROOT / "examples/faq.csv", ".")
    shutil.copytree(ROOT / "examples/help", "examples/help")
    monkeypatch.setenv("OPENAI_BASE_URL", openai_server.script(stand_in).url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    names, printed = {}, ""
    for block in blocks(page):
        if title := re.search(r'title="(.+)"', block.info):
            Path(title[1]).write_text(block.content, "utf-8")
        elif block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
            printed = capsys.readouterr().out
        elif block.info == "text":
            assert printed.strip() == block.content.strip()
        elif block.info == "sh":
            for line in re.findall(r"^guardrails-gt (.*)", block.content, re.MULTILINE):
                done = cli(*shlex.split(line, comments=True))
                status = re.search(r"# exits with (\d)", line)
                assert done.status == (int(status[1]) if status else 0), (line, done)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in ["-".join(re.findall(r"[\w-]+", each.lower())) for each in headings]


def test_the_api_page_names_every_export():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    for module in (guardrails_gt, curation, evaluation, testing):
        assert set(module.__all__) <= named
