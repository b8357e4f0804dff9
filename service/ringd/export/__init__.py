"""Files that users open: pictures and sounds."""
