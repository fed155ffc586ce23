"""A bar chart as SVG."""

from html import escape
from pathlib import Path

_LABEL_WIDTH, _BAR_WIDTH, _NOTE_WIDTH, _ROW_HEIGHT = 100, 380, 240, 30


def write_bars(file: Path, title: str, bars: list[tuple[str, float, str]]) -> None:
    """Each bar is a label, a length and a note."""
    longest = max(length for _, length, _ in bars)
    shapes = [
        f'<rect width="100%" height="100%" fill="white"/><text x="8" y="20" font-weight="bold">{escape(title)}</text>'
    ]
    for number, (label, length, note) in enumerate(bars, 1):
        top, width = number * _ROW_HEIGHT + 4, round(_BAR_WIDTH * length / longest)
        shapes += [
            f'<text x="8" y="{top + 15}">{escape(label)}</text>',
            f'<rect x="{_LABEL_WIDTH}" y="{top}" width="{width}" height="20" fill="#5f7aa6"/>',
            f'<text x="{_LABEL_WIDTH + width + 8}" y="{top + 15}">{escape(note)}</text>',
        ]
    size = f'width="{_LABEL_WIDTH + _BAR_WIDTH + _NOTE_WIDTH}" height="{(len(bars) + 1) * _ROW_HEIGHT + 4}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">'
    file.write_text("\n".join([opening, *shapes, "</svg>\n"]))
