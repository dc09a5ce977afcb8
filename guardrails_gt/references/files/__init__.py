"""References in files: reading them as people keep them, importing and exporting."""

from guardrails_gt.references.files.reading import Contents, read_file, read_references

__all__ = ["Contents", "read_file", "read_references"]
