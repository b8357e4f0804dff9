"""From the wave solver's recordings of a pulse to impulse responses, with the filters that give them direction."""
