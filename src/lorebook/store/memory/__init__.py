"""The rules for adding to memory and changing it, with one module for each kind of thing that it holds."""
