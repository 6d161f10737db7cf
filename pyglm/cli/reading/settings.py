"""What the user says about a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Settings:
    """The reading options of the command line. None leaves a matter to the file itself."""

    sep: str | None = None
    decimal: str | None = None
    skip: int | None = None
    skip_footer: int | None = None
    fill: bool = False
    na: Sequence[str] = ()
    date_format: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    @property
    def missing(self) -> list[str]:
        return ["", "NA", *(text.strip() for text in self.na)]

    def for_another_file(self) -> "Settings":
        """How values are spelled carries over; where the table stands does not."""
        return replace(self, skip=None, skip_footer=self.skip_footer and None, sheet=None)
