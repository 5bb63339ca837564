"""The kinds of revelation, one a file. `unordered` and `valuations` hold what several share."""
