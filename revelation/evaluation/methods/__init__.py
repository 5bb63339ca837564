"""The methods that give a value: one for each kind of outcome model."""
