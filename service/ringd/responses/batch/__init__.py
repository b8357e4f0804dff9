"""Many rooms in one request: from their specs to one array of samples, with nothing stored."""
