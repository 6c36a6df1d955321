"""The requests that put a node on a network, or take it off."""
