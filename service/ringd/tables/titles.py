"""What the titles in a table of materials say: a band, absorption or scattering, and percent."""

import re
import unicodedata
from typing import Literal, NamedTuple

from ringd_client.models.walls import THIRDS

from .cells import as_number

Quantity = Literal["absorption", "scattering"]

_ABSORPTION = re.compile(r"a|[αɑ∝][spw]?|alpha[spw]?|abs|absor[pb]tion\w*")
_SCATTERING = re.compile(r"scat|scatt|scatter|scattering|diffusion|streugrad|streuung")
_SYMBOLS = {"s", "σ", "δ"}  # of scattering, unless they are a subscript of alpha
_FILLERS = re.compile(r"coef\w*|factors?|values?|sound|random|incidence|sabine|practical|percent|in|at|[fpsw]|hz")
_FREQUENCY = re.compile(r"(\D*?)(\d[\d.,'’\s]*)[\s_]*(k(?=hz|\b|_))?(\D*)")
_PERCENT = re.compile(r"(?:^|[^\d\s])\s*%|(?<!\d )percent")  # but not as in "50% humidity"


class Meaning(NamedTuple):
    quantity: Quantity | None = None
    percent: bool = False

    def within(self, outer: "Meaning") -> "Meaning":
        """Fill in what this title leaves open from one that stands over it."""
        if self.quantity and outer.quantity and self.quantity != outer.quantity:
            return self
        return Meaning(self.quantity or outer.quantity, self.percent or outer.percent)


def meaning(title: str) -> Meaning | None:
    """Read a title that names a quantity or its unit and nothing else, such as `Scattering coefficient (%)`."""
    words = _words(title)
    if not words and "%" not in title:
        return None
    if any(character.isdigit() for character in title) or not all(map(_is_known, words)):
        return None
    return Meaning(_quantity(words) or ("scattering" if _SYMBOLS.intersection(words) else None), _in_percent(title))


def only_units(cells: list[str]) -> bool:
    """Whether cells only give units or symbols, such as `Hz`, `%`, `α` or `[-]`."""
    return all(meaning(cell) or cell.strip("()[]") in ("", "-") for cell in cells)


def mentioned(heading: str) -> Meaning:
    """Find the quantity in free text, such as `Table 2: scattering of the walls`."""
    return Meaning(_quantity([word for word in _words(heading) if word != "a"]), _in_percent(heading))


def band_title(title: str) -> tuple[float, Meaning] | None:
    """Read the frequency in a title such as `125`, `125 Hz (%)`, `α125`, `s 1k` or `1,000`."""
    match = _FREQUENCY.fullmatch(_plain(title))
    if not match:
        number = as_number(title)
        return None if number is None else (number, Meaning())
    before, digits, kilo, after = match.groups("")
    rest = f"{before} {after}"
    said = meaning(rest) if _words(rest) else Meaning(percent="%" in rest)
    if said is None or (_words(before) == ["at"]) or after.strip() == "%" or before.endswith((".", ",")):
        return None
    number = as_number(digits if kilo else re.sub(r"(?<=\d)[.,'’\s](?=\d{3}\b)(?!000\d)", "", digits))
    plain = as_number(digits)
    if not kilo and plain is not None and (plain < 1 or plain >= 25):  # as in 0.125 and 125.000, which are not grouped
        number = plain
    return None if number is None else (number * (1000 if kilo else 1), said)


def band_at(frequency: float) -> str | None:
    """Return the nominal centre of the octave or third-octave band at this frequency."""
    return next((band for band in THIRDS if abs(frequency / float(band) - 1) < 0.03), None)


def band_of(title: str) -> str | None:
    read = band_title(title)
    return read and band_at(read[0])


def _plain(title: str) -> str:
    return unicodedata.normalize("NFKC", title).lower()


def _words(title: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|∝", _plain(title))


def _is_known(word: str) -> bool:
    return word in _SYMBOLS or any(pattern.fullmatch(word) for pattern in (_ABSORPTION, _SCATTERING, _FILLERS))


def _quantity(words: list[str]) -> Quantity | None:
    if any(map(_ABSORPTION.fullmatch, words)):
        return "absorption"
    return "scattering" if any(map(_SCATTERING.fullmatch, words)) else None


def _in_percent(title: str) -> bool:
    return bool(_PERCENT.search(_plain(title)))
