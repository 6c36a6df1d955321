"""What the commands conclude about nodes from what they have read."""
