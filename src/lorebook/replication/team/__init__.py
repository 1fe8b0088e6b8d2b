"""A team shares records and reviews of them. Both are immutable, so copies merge by union."""
