"""SOFA files: measured heads, and the directivities of sources."""

from pydantic import Field

from ._base import Reply, Timestamp

__all__ = ["SofaInfo"]


class SofaInfo(Reply):
    """An uploaded SOFA file."""

    id: str
    name: str | None = None
    created_at: Timestamp | None = None
    conventions: str = Field(description="The file's `SOFAConventions`.")
    directions: int = Field(description="How many different ones it has.")
    channels: int = Field(description="2 for a head, and 1 for a source's directivity.")
    sample_rate: int | float | None = Field(description="Hertz, or null for a file of spectra.")
