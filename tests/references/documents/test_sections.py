"""How Markdown, text and LangChain documents become sections."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document

from guardrails_gt import ReferenceStore, UsageError
from guardrails_gt.references.documents.blocks import word_count
from guardrails_gt.references.documents.markdown import read_markdown
from guardrails_gt.references.documents.page import Page, UnreadablePage
from guardrails_gt.references.documents.sections import sections_of
from tests.support.documents import sections, write

PAGE = "---\ntitle: Refund policy\nurl: /refunds\n---\n"
PAGE += "## Annual plans\n\nCafé: 5 € a day.\n\n## Empty\n"


def read(text):
    return [(each.question, each.text) for each in sections_of("my-page.md", read_markdown(text))]


def prose(words, word="word"):
    return " ".join([f"The {' '.join([word] * 8)} ends."] * (words // 10))


@pytest.mark.parametrize(
    "content",
    [
        PAGE,
        PAGE.replace("\n", "\r\n").encode("utf-8-sig"),
        PAGE.encode("utf-16"),
        '+++\ntitle = "Refund policy"\nurl = "/refunds"\n+++\n' + PAGE.rpartition("---\n")[2],
        PAGE.replace("url:", "summary: Note: no quotes\nurl:"),
    ],
)
def test_each_section_knows_its_page_headings_and_address(tmp_path, content):
    [section] = ReferenceStore.from_documents(write(tmp_path, {"a/refunds.md": content})).list()
    assert (section.questions, section.answer) == (
        ("Refund policy: Annual plans",),
        "Café: 5 € a day.",
    )
    assert section.in_force
    assert section.metadata["source"] == "a/refunds.md"
    assert section.metadata["headings"] == ["Refund policy", "Annual plans"]
    assert section.metadata["url"] == "/refunds"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Write to [us]({{ site.mail }}).", "Write to us."),
        ("---\nfee: $5\n---\nIt is {{ page.fee }}.", "It is $5."),
        ("{{< note >}}It is $5.{{< /note >}}", "It is $5."),
        ("It is $5.<!-- was $4 -->{% comment %}$3{% endcomment %}{/* $2 */}", "It is $5."),
        ("import {\n A,\n} from 'b';\nexport const c = {\n d: 1}\n\nIt is $5.", "It is $5."),
        ("import duties are paid by you.", "import duties are paid by you."),
        ('<Tabs>\n<Tab label="Pro" x={{a: 1}}>It is $5.</Tab>\n</Tabs>', "**Pro**\nIt is $5."),
        (":::tip Cheap\nIt is $5.\n:::", "*Cheap*\n\nIt is $5."),
        ("Type `{{ name }}` or <Password>.", "Type `{{ name }}` or <Password>."),
        ("Type {% raw %}{{ name }}{% endraw %}.", "Type {{ name }}."),
        ("```\n# no heading {{ a }}\n```", "```\n# no heading {{ a }}\n```"),
        (
            "[help@example.com](mailto:help@example.com)",
            "[help@example.com](mailto:help@example.com)",
        ),
        ("It is $5.\n---\nOr less.", "It is $5.\n---\nOr less."),
    ],
)
def test_a_section_holds_what_a_reader_sees(text, answer):
    assert [found for _, found in read(text)] == [answer]


@pytest.mark.parametrize("line_end", ["\r", "\r\n", "\r\r\n"])
def test_line_ends_make_no_difference(tmp_path, line_end):
    text = "It costs $5\na month.\n\nThat is all."
    assert sections(write(tmp_path, {"a.md": text.replace("\n", line_end)})) == [("A", text)]


def test_template_text_that_is_missing_is_reported(tmp_path, caplog):
    sections(
        write(tmp_path, {"a.md": "It is {{ site.fee }}.", "b.md": "---\ndraft: true\n---\nNo."})
    )
    assert "a.md lacks the text of template tags such as '{{ site.fee }}'" in caplog.text
    assert "b.md is left out" in caplog.text


def test_navigation_is_no_section():
    text = "# Fees\n\n- [Cards](#cards)\n\n## Cards {#cards}\n\n2%.\n\n"
    text += "## More\n\n1. [Plans](plans.md)\n\n![](a.png)"
    assert read(text) == [("Fees: Cards", "2%.")]


def test_a_question_that_opens_an_answer_is_a_heading():
    text = "# FAQ\n<details><summary>Is it free?</summary>\n\nNo.\n</details>\n\n"
    text += "Ask us.\n\n**Why?**\nCosts."
    assert read(text) == [
        ("FAQ: Is it free?", "No."),
        ("FAQ", "Ask us."),
        ("FAQ: Why?", "**Why?**\nCosts."),
    ]


def test_plain_text_is_divided_at_its_titles(tmp_path):
    write(tmp_path, {"terms.txt": "Fees\n\nIt is {{ 5 }}.\n\nReturns\n\nWithin 30 days.\n"})
    assert sections(tmp_path) == [
        ("Terms: Fees", "Fees\n\nIt is {{ 5 }}."),
        ("Terms: Returns", "Returns\n\nWithin 30 days."),
    ]


def test_a_long_section_is_split_between_paragraphs_and_a_list_keeps_its_lead_in():
    items = "These cost extra:\n\n" + "\n".join(f"- {prose(30, f'item{n}')}" for n in range(10))
    parts = [prose(200, "a"), items, f"{prose(100, 'b')}\n\n{prose(100, 'c')}"]
    assert [text for _, text in read("\n\n".join(parts))] == parts


def test_each_part_of_a_huge_table_has_the_lead_in_and_the_header():
    top = "Prices by zone:\n\n| Zone | Price |\n|---|---|\n"
    rows = [f"| Zone {n} | ${n} |" for n in range(400)]
    parts = [text for _, text in read(top + "\n".join(rows))]
    assert len(parts) > 1
    assert all(part.startswith(top) for part in parts)
    assert [row for part in parts for row in part.removeprefix(top).splitlines()] == rows


def test_text_without_spaces_is_split_between_sentences():
    text = "".join(f"返品は商品の到着から{n}日以内に受け付けます。" for n in range(100))
    parts = [part for _, part in read(text)]
    assert "".join(parts) == text
    assert all(part.endswith("。") and len(part) < 600 for part in parts)


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "- ", "> ", "1. ", "## Fees\n"]), st.integers(1, 70)),
        max_size=8,
    )
)
def test_no_sentence_is_lost_and_no_section_is_huge(shapes):
    blocks = [
        start
        + " ".join(f"Rule {at}x{n} has just about ten words in all here." for n in range(count))
        for at, (start, count) in enumerate(shapes)
    ]
    parts = [each.text for each in sections_of("a.md", Page("\n\n".join(blocks)))]
    rules = re.compile(r"Rule \w+ has[^.]+\.")
    assert set(rules.findall(" ".join(parts))) == set(rules.findall(" ".join(blocks)))
    assert all(word_count(part) <= 600 for part in parts)


@given(st.lists(st.sampled_from([*"#*`[]()<>{}%|-:\n\0\ud800 a1", "---\n", "```", "<!--", "<A>"])))
def test_any_text_is_read_or_named(pieces):
    try:
        found = read("".join(pieces))
    except UnreadablePage:
        return
    for question, answer in found:
        assert ReferenceStore().add(question, answer).answer == answer


def test_documents_from_loaders():
    url = "https://help.example.com/fees"
    documents = [
        Document("# Terms\n\n## Fees\n\nIt is $5.", metadata={"source": "t.pdf", "page": 0}),
        Document("Or $4 online.", metadata={"source": "t.pdf", "page": 1}),
        Document("<html><nav>Home</nav><h1>Fees</h1><p>None.</p></html>", metadata={"source": url}),
        Document("One row.", metadata={"source": "rows.csv", "title": "First"}),
        Document("Another row.", metadata={"source": "rows.csv", "title": "Second"}),
        Document("No metadata."),
    ]
    assert sections(iter(documents)) == [
        ("Document", "No metadata."),
        ("Fees", "None."),
        ("First", "One row."),
        ("Second", "Another row."),
        ("Terms: Fees", "It is $5.\n\nOr $4 online."),
    ]
    assert ReferenceStore.from_documents(documents[2:3]).list()[0].metadata["url"] == url
    with pytest.raises(UsageError, match="Name these documents"):
        ReferenceStore().sync(documents)
    with pytest.raises(UsageError, match="LangChain Documents"):
        ReferenceStore().sync(["a.md"], source="help")
