import dataclasses


@dataclasses.dataclass(frozen=True)
class Step:
    title: str
    detail: str
    url: str = ""
    done: bool = False
