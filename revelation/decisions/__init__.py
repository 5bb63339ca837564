"""From estimates to decisions."""
