"""The estimators that stand beside the ladder, one a file; and intervals."""
