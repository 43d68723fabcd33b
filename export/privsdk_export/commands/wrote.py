"""What `train` and `adapt` say last."""

from pathlib import Path

from privsdk._core import Card


def last_line(card: Card, folder: Path) -> str:
    if card.health.better_than_chance:
        return f"Wrote {card.id} to {folder}. Measure what it gives away with `privsdk audit`."
    return (
        f"Wrote {card.id} to {folder}, but it was not shown to be better than chance, so it gives no flags. "
        "Check the labels, or add speakers."
    )
