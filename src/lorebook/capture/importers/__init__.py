"""One reader per format. A file is recognised by what its first rows hold, never by its name."""
