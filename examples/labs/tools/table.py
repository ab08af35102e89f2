"""Prints the tables of the labs' tools."""

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[object]], names: int) -> None:
    """The first `names` columns are set to the left, and the rest, numbers, to the right."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            str(cell).ljust(width) if index < names else str(cell).rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells), flush=True)
