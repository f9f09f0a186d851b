"""Reads XML files into elements that know their line. A DOCTYPE, and so any entity, is refused."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from hilbench.errors import InputError

MAX_BYTES, MAX_DEPTH = 16 << 20, 64


@dataclass(eq=False)
class Element:
    tag: str
    attributes: dict[str, str]
    file: Path
    line: int
    children: list[Element] = field(default_factory=list)

    def error(self, text: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {self.tag}: {text}")


class Files:
    """Reads each file once. Absolute references are looked for under `root`, if there is one."""

    def __init__(self, root: Path | None = None) -> None:
        self.read: dict[Path, Element] = {}
        self._root = root

    def beside(self, element: Element, reference: str) -> Path:
        path = Path(reference.replace("\\", "/"))
        if path.is_absolute() and self._root:
            path = self._root / path.relative_to("/")
        return Path(os.path.normpath(element.file.parent / path))

    def load(self, path: Path, root_tag: str) -> Element:
        if path not in self.read:
            self.read[path] = _parse(path)
        if self.read[path].tag != root_tag:
            raise self.read[path].error(f"expected an {root_tag} file")
        return self.read[path]


def _parse(path: Path) -> Element:
    parser, stack = expat.ParserCreate(), [Element("", {}, path, 0)]

    def refuse(cause: str) -> None:
        raise InputError(f"{path}, line {parser.CurrentLineNumber}: {cause}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_DEPTH:
            refuse(f"nested deeper than the limit of {MAX_DEPTH}")
        stack[-1].children.append(Element(tag, attributes, path, parser.CurrentLineNumber))
        stack.append(stack[-1].children[-1])

    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: stack.pop()
    parser.StartDoctypeDeclHandler = lambda *_: refuse("a DOCTYPE is not read; remove it")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
        parser.Parse(data, True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid XML: {error}") from None
    return stack[0].children[0]
