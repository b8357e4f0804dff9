"""Impulse responses."""


class ResponsesOperations:
    pass
