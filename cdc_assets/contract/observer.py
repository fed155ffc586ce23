"""How a run tells its caller what it is doing."""


class Observer:
    """Hears nothing. The command line and Dagster override what they show."""

    def stage(self, name: str, total_bytes: int | None = None) -> None:
        """A stage begins. If its size is known, calls of `advance` add up to it."""

    def advance(self, byte_count: int) -> None:
        """The stage has got through this many more bytes."""

    def note(self, message: str) -> None:
        """Something that explains the run, such as why it takes longer."""

    def warn(self, message: str) -> None:
        """Something that the user should look into."""


def rebuilding_damaged(file: object) -> str:
    """The warning about a derived file."""
    return f"{file} was damaged, and is rebuilt from the kept files."
