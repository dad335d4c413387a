"""Tables of numbers, read and written."""
