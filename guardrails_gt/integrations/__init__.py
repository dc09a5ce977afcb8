"""Each integration reads a question and a reply, asks again, and builds a replacement."""
