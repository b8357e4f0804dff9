"""What acousticians read from a response, whichever solver gave it: ISO 3382 parameters, STI, spectra and modes."""
