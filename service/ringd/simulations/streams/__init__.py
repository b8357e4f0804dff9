"""What a reader can subscribe to beside events: the receivers' samples, and slices of the field."""
