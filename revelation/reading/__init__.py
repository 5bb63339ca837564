"""The door: files, frames and other tools' formats to a checked log."""
