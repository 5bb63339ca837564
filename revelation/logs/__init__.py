"""Files and frames to a checked log; policy expressions."""
