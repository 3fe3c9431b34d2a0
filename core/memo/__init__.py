"""The rules of MEMO (arXiv 2603.09022)."""
