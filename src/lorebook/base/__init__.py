"""What every other package builds on: values, errors, settings, redaction, files and system calls."""
