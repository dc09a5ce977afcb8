"""HTML, DOCX and PDF files, and the limits on them."""

import io
import zipfile
import zlib

import docx
import pytest

from guardrails_gt import ReferenceStore
from guardrails_gt.references.documents import pdf as pdf_reader
from tests.support.documents import pdf, sections, write

TABLE = "| Method | Price |\n| --- | --- |\n| Standard | $6.95 |\n| Express | $14.95 |"
ARTICLE = """<h1>Shipping</h1><h2>Fees <a href="#fees">#</a></h2><p>The prices are:
<table><tr><th>Method<th>Price<tr><td>Standard<td>$6.95<tr><td>Express<td>$14.95</table>
<h2>Changes</h2><p>To change an order:<ol><li>Open it.<li>Choose Edit.</ol>"""
FEES = ("Shipping: Fees", f"The prices are:\n\n{TABLE}")
CHANGES = ("Shipping: Changes", "To change an order:\n\n1. Open it.\n2. Choose Edit.")


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "body",
    [
        f"<header>Acme</header><nav>Home</nav><main>{ARTICLE}</main><p>Buy now.<footer>©</footer>",
        f'<p class="nav">Home</p><div class="sidebar">{ARTICLE}</div><div id="footer">©</div>',
        f'<noscript><meta http-equiv="refresh" content="0; url=/plain"></noscript>{ARTICLE}',
        f"<aside>Offers</aside><form>{ARTICLE}<button>Send</button></form><script>a()</script>",
        f'<table><tr><td class="nav">Home<td>{ARTICLE}</table><p hidden>It was $5.',
    ],
)
def test_html_without_what_surrounds_every_page(tmp_path, body):
    page = f'<title>Shipping – Acme</title><link rel="canonical" href="/s"><body>{body}'
    assert sections(write(tmp_path, {"s.html": page})) == [CHANGES, FEES]
    assert ReferenceStore.from_documents(tmp_path / "s.html").list()[0].metadata["url"] == "/s"


@pytest.mark.parametrize(
    ("html", "question", "answer"),
    [
        ("<p>It is <s>$9</s>$5<sup>1</sup>.", "A", "It is $5^1."),
        ("<p>It is\n# 5 here.", "A", "It is # 5 here."),
        ("<details><summary>Free?</summary>No.</details>", "A: Free?", "No."),
        ('<button aria-expanded="false">Cost</button><div hidden>$5.</div>', "A: Cost", "$5."),
        ("<dl><dt>Free?<dd>No.</dl>", "A: Free?", "**Free?**\n\nNo."),
        ("<ul><li><h3>Cost</h3><p>$5.</ul>", "A: Cost", "$5."),
        (
            "<table><tr><td>Plan<td>EU<td>US<tr><td rowspan=2>Pro<td colspan=2>$5"
            '<tr><td>a|b<td><img alt="Yes"></table>',
            "A",
            "| Plan | EU | US |\n| --- | --- | --- |\n| Pro | $5 | $5 |\n| Pro | a\\|b | Yes |",
        ),
        (
            '<meta charset="shift_jis"><p>送料は無料です。'.encode("shift_jis"),
            "A",
            "送料は無料です。",
        ),
    ],
)
def test_html_keeps_its_meaning(tmp_path, html, question, answer):
    assert sections(write(tmp_path, {"a.html": html})) == [(question, answer)]


def test_docx(tmp_path):
    document = docx.Document()
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    document.add_heading("Shipping", 0)
    document.add_heading("Fees", 1)
    document.add_paragraph("The prices are:")
    table = document.add_table(0, 2)
    for row in (("Method", "Price"), ("Standard", "$6.95"), ("Express", "$14.95")):
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.add_heading("Changes", 1)
    document.add_paragraph("To change an order:").add_run(" Call us.").font.strike = True
    for step in ("Open it.", "Choose Edit."):
        document.add_paragraph(step, "List Number")
    document.save(tmp_path / "s.docx")
    assert sections(write(tmp_path, {"~$s.docx": b"Word's lock"})) == [CHANGES, FEES]


def test_a_pdf_that_a_browser_printed(tmp_path, browser):
    page = write(tmp_path, {"s.html": ARTICLE.replace("<table>", "<table cellpadding=12>")})
    browser.print_to_pdf(page / "s.html", tmp_path / "s.pdf")
    assert [(q.removesuffix(" #"), a.split()) for q, a in sections(tmp_path / "s.pdf")] == [
        (question, answer.split()) for question, answer in (CHANGES, FEES)
    ]


def test_a_pdf_loses_its_headers_and_footers_and_no_sentence_at_a_page_break(tmp_path):
    bodies = [
        [(72, 700, 20, "Terms"), (72, 660, 14, "Fees"), (72, 630, 10, "The monthly fee is")],
        [
            (72, 700, 10, "five dollars."),
            (72, 660, 14, "Returns"),
            (72, 630, 10, "Within 30 days."),
        ],
    ]
    pages = [
        [(72, 714, 8, "Acme Ltd"), *body, (72, 30, 8, "terms"), (400, 33, 8, f"Page {number} of 2")]
        for number, body in enumerate(bodies, 1)
    ]
    assert sections(write(tmp_path, {"t.pdf": pdf(pages)})) == [
        ("Terms: Fees", "The monthly fee is five dollars."),
        ("Terms: Returns", "Within 30 days."),
    ]


TEXT = [(72, 700, 10, "It is $5.")]
SCAN = zlib.compress(b"BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI")
ENCRYPT = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>" % ((b"1" * 64,) * 2)
WORD = (
    '<document xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main">{}</document>'
)
UNREADABLE = {
    "empty.md": (lambda: b"", "is empty"),
    "binary.md": (lambda: bytes(range(256)), "is not text"),
    "comment.md": (lambda: "Text <!-- and the rest", "not closed"),
    "large.md": (lambda: "a" * 10_000_001, "limit of 10,000,000 bytes"),
    "lines.txt": (lambda: "a\n" * 200_001, "limit of 200,000 lines"),
    "settings.md": (lambda: f"---\na: {'[' * 600}\n---\nText.", "nested too deeply"),
    "script.html": (lambda: "<div id=app></div><script>a()</script>", "has no text"),
    "deep.html": (lambda: "<div>" * 100_000, "limit of 200 levels"),
    "wide.html": (lambda: "<br>" * 200_001, "limit of 200,000 elements"),
    "spans.html": (
        lambda: "<table>" + f"<tr><td colspan=99 rowspan=99>{'a' * 999}<td>" * 99,
        "limit",
    ),
    "damaged.docx": (lambda: b"PK\3\4 and no more", "is damaged"),
    "encrypted.docx": (lambda: b"\xd0\xcf\x11\xe0", "is encrypted"),
    "bomb.docx": (lambda: zipped({"word/document.xml": " " * 20_000_001}), "when unpacked"),
    "tags.docx": (lambda: zipped({"word/document.xml": "<p/>" * 1_000_001}), "XML tags"),
    "entity.docx": (
        lambda: zipped({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]>'}),
        "entit",
    ),
    "deep.docx": (
        lambda: zipped({"word/document.xml": WORD.format("<p>" * 5_000 + "</p>" * 5_000)}),
        "nested",
    ),
    "cut.pdf": (lambda: pdf([TEXT])[:-100], "is cut short"),
    "damaged.pdf": (lambda: b"%PDF-1.4\n%%EOF", "is damaged"),
    "encrypted.pdf": (lambda: pdf([TEXT], ENCRYPT), "is encrypted"),
    "scanned.pdf": (lambda: pdf([TEXT, SCAN, SCAN]), "scanned"),
    "long.pdf": (lambda: pdf([TEXT] * 1_001), "limit of 1,000 pages"),
    "bomb.pdf": (lambda: pdf([zlib.compress(bytes(120_000_000), 1)]), "100 MB of memory"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, monkeypatch, name):
    monkeypatch.setattr(pdf_reader, "MAX_MEMORY_BYTES", 100_000_000)
    content, cause = UNREADABLE[name]
    report = ReferenceStore().sync(write(tmp_path, {name: content(), "good.md": "It is $5."}))
    assert len(report.added) == 1
    assert list(report.unreadable) == [name]
    assert cause in report.unreadable[name]
