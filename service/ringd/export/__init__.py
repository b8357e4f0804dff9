"""Files that users open: pictures, sounds and arrays."""
