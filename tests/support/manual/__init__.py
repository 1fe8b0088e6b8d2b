"""The examples in the manual that show their output, and the made-up history on which they run."""
