"""The child process that parses a SOFA file. `ringd.isolation` describes how it is called."""

from ringd.isolation import serve

from .parser import parse

serve(lambda: parse)
