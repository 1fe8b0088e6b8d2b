"""From finished turns to entries. A model proposes; code checks each proposal against the words it cites."""
