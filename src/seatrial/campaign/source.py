"""Reads YAML so that every complaint about it can name its line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from seatrial.model.base import InputError, suggest

LARGEST_FILE = 2**20
MOST_VALUES = 500_000
"""After aliases are expanded."""
_ESCAPE = "a backslash between double quotes starts an escape. Use single quotes."

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Source:
    """Where some settings came from: a file, or the command line."""

    name: str
    folder: Path = field(default_factory=Path.cwd)
    lines: Mapping[Place, int] = field(default_factory=dict)

    def error(self, place: Place, message: str) -> InputError:
        line = next((self.lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in self.lines), None)
        path = ".".join(str(part) for part in place if isinstance(part, str))
        return InputError(": ".join(filter(None, (f"{self.name}:{line}" if line else self.name, path, message))))

    def validate(self, model: type[Model], data: object, place: Place = (), also: tuple[str, ...] = ()) -> Model:
        """`also` lists keys that the caller has dealt with, so that they can be suggested too."""
        try:
            return model.model_validate(data, context={"folder": self.folder})
        except ValidationError as error:
            # A misspelt key also shows as a missing one, which would be the less helpful thing to say.
            first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
            where = tuple(part for part in first["loc"] if part != "[key]")
            raise self.error((*place, *where), _explain(first, model, also)) from None


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def _explain(detail: ErrorDetails, model: type[BaseModel], also: tuple[str, ...]) -> str:
    given, context = detail["input"], detail.get("ctx", {})
    match detail["type"]:
        case "extra_forbidden":
            for part in detail["loc"][:-1]:
                if part in model.model_fields:
                    model = next(_models_in(model.model_fields[str(part)].annotation), model)
            key = str(detail["loc"][-1])
            hint = "Put a space after the colon." if ":" in key else suggest(key, (*model.model_fields, *also))
            return f"there is no option '{key}'. {hint}"
        case "literal_error":
            return f"'{given}' is not a choice. {suggest(str(given), context['expected'].split(chr(39))[1::2])}"
        case "value_error":
            return str(context["error"])
        case "string_type" if given is None:
            return "this has no value. Give one, or remove the line."
        case "missing":
            return "this is required."
        case "model_type" | "dict_type":
            return f"expected settings of the form 'key: value', not {given!r:.60}."
    return f"{detail['msg'].replace('Input should', 'this should').removesuffix('.')}, not {given!r:.60}."


class _Loader(yaml.SafeLoader):
    """PyYAML takes no tab for a blank. It scans with `peek` and copies with `prefix`, so a value keeps its tabs."""

    def peek(self, index: int = 0) -> str:
        character: str = super().peek(index)
        return " " if character == "\t" else character


class _Reader:
    """Turns YAML's nodes into data. Scalars stay text, so that 2.10, 010 and `no` mean what their field says."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._values = 0
        self.lines: dict[Place, int] = {}

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self._name}:{node.start_mark.line + 1}: {message}")

    def read(self, node: yaml.Node, place: Place = ()) -> Any:
        self._values += 1
        if self._values > MOST_VALUES:
            raise self._error(node, f"the file expands to more than {MOST_VALUES:,} values.")
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if re.search("[\0\ud800-\udfff]", node.value):  # no command or file could take these
            raise self._error(node, _ESCAPE)
        return None if node.tag == "tag:yaml.org,2002:null" else node.value

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text. Put it in quotes.")
            if key.value in own:
                first = self.lines[(*place, key.value)]
                raise self._error(key, f"'{key.value}' is given twice, first on line {first}. Merge the two.")
            if key.value == "<<":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._error(key, "'<<' can only bring in settings of the form 'key: value'.")
                    inherited = self.read(base, place) | inherited
            else:
                self.lines[(*place, key.value)] = key.start_mark.line + 1
                own[key.value] = self.read(value, (*place, key.value))
        return inherited | own


def read_yaml(path: Path) -> tuple[Any, Source]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `seatrial init` writes a config.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > LARGEST_FILE:
        raise InputError(f"{path}: a config may have at most {LARGEST_FILE:,} characters.")
    reader = _Reader(str(path))
    try:
        # Editors indent with tabs and web pages with no-break spaces; YAML knows neither.
        indented = re.sub(r"(?m)^[-\t ]+", lambda indent: indent[0].expandtabs(), text.replace("\xa0", " "))
        root = yaml.compose(indented, _Loader)
        data = reader.read(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tabs = " Some lines are indented with tabs: use spaces for all." if re.search(r"(?m)^ *\t", text) else ""
        opened = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(f"{path}:{line}: this is not valid YAML: {error.problem}{opened}.{tabs}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this holds control characters. Save it as plain UTF-8 text.") from None
    except (ValueError, OverflowError):
        raise InputError(f"{path}: {_ESCAPE}") from None
    except RecursionError:
        raise InputError(f"{path}: the settings are nested too deeply, or an alias contains itself.") from None
    return data, Source(str(path), path.absolute().parent, reader.lines)
