"""Readers and writers of request and response bodies."""
