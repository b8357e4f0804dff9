"""SOFA files (AES69): reading measured patterns from them, and writing impulse responses."""
