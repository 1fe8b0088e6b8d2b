"""From a hook's payload or a file to messages in the log."""
