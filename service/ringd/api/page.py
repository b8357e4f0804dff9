"""The web page and the API reference, served from the package."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
