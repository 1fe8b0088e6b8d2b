"""The values that cross package boundaries, such as items, turns, views and search results."""
