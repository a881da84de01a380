"""Numbers as an operator reads them."""


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def number(count: float, *, estimated: bool = False) -> str:
    """An estimate keeps two digits, so that it does not pass for a count."""
    return f"~{float(f'{count:.2g}'):,.0f}" if estimated else f"{count:,.0f}"


def about(count: int, noun: str, *, estimated: bool = False) -> str:
    """Return "1 job is" or "2 jobs are"."""
    return f"{number(count, estimated=estimated)} {noun}{' is' if count == 1 else 's are'}"
