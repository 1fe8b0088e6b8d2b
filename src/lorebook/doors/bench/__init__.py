"""Measuring search on published data, through the ordinary import and the ordinary search."""
