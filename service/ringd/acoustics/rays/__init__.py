"""From the echograms of image sources and rays to impulse responses and decays."""
