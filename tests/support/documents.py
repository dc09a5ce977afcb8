"""Writing help pages of each kind, and reading them back."""

import zlib

from guardrails_gt import ReferenceStore


def write(folder, pages):
    for name, content in pages.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def sections(documents):
    """Each section's question and answer, sorted."""
    listed = ReferenceStore.from_documents(documents).list()
    return sorted((each.questions[0], each.answer) for each in listed)


def pdf(pages, trailer=b""):
    """A PDF. A page is a list of (x, y, size, text), or its packed drawing commands."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * n) for n in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(pages), kids),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in pages:
        if not isinstance(page, bytes):
            drawn = (f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET" for x, y, size, text in page)
            page = zlib.compress("\n".join(drawn).encode())
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            b"/Contents %d 0 R>>" % (len(objects) + 2),
            b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(page), page),
        ]
    content, offsets = bytearray(b"%PDF-1.4\n"), b""
    for number, body in enumerate(objects, 1):
        offsets += b"%010d 00000 n \n" % len(content)
        content += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    count = len(objects) + 1
    table = b"xref\n0 %d\n0000000000 65535 f \n%s" % (count, offsets)
    end = b"trailer<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n" % (count, trailer, len(content))
    return bytes(content) + table + end + b"%%EOF\n"
