"""The vocabulary: everything that a log can hold, as frozen structs."""
