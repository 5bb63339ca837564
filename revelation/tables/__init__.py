"""Files and frames to typed columns; expressions; safe writes. Knows nothing of prices."""
