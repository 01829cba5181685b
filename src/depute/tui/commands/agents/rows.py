"""The list of agent files. Only the lines in view are drawn, so its length costs nothing."""

from collections.abc import Iterator

from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from depute.authoring.tool_choice import in_words, tools_of
from depute.core.text import counted, one_line
from depute.definitions.definition import Definition

_MOST_PROBLEMS = 50
_NAME_WIDTHS = (24, 40)
_STYLES = {"rejected": "red", "shadowed": "dim", "error": "red", "warning": "yellow"}


class Rows(ScrollView, can_focus=False):
    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.shown: list[Definition] = []
        self._place = 0

    @property
    def current(self) -> Definition | None:
        return self.shown[self._place] if self.shown else None

    def show(self, definitions: list[Definition], place: int) -> None:
        self.shown, self.virtual_size = definitions, Size(1, len(definitions))
        self.move(place - self._place)

    def move(self, step: int) -> None:
        self._place = max(0, min(self._place + step, len(self.shown) - 1))
        self.call_after_refresh(self.scroll_to_region, Region(0, self._place, 1, 1), animate=False)
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.move(self.scroll_offset.y + offset.y - self._place)

    def render_line(self, y: int) -> Strip:
        place, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        if place >= len(self.shown):
            return Strip.blank(width, self.visual_style.rich_style)
        line = _line(self.shown[place], width)
        line.truncate(width, overflow="ellipsis", pad=True)
        if place == self._place:
            line = Text.assemble((line.plain, "reverse"))
        return Strip(line.render(self.app.console)).apply_style(self.visual_style.rich_style)


def standing(definition: Definition) -> str:
    """Empty if all is well."""
    if definition.state != "active":
        return definition.state
    faults = sum(each.severity != "info" for each in definition.problems)
    return counted(faults, "problem") if faults else ""


def about(definition: Definition) -> str:
    if definition.agent:
        return definition.agent.description
    worst = min(definition.problems, key=lambda each: each.severity != "error", default=None)
    return f"line {worst.line}: {worst.message}" if worst else ""


def _line(definition: Definition, width: int) -> Text:
    column = max(_NAME_WIDTHS[0], min(width // 4, _NAME_WIDTHS[1]))
    name = Text.assemble((one_line(definition.name, column), "bold" if definition.state == "active" else ""))
    name.truncate(column, overflow="ellipsis", pad=True)
    state = standing(definition)
    return Text.assemble(
        name,
        (f" {definition.scope:9}", "dim"),
        (state and f"{state}: ", _STYLES.get(state, "yellow")),
        one_line(about(definition), width),
    )


def details(definition: Definition, hidden: list[Definition]) -> Text:
    return Text("\n").join(Text(one_line(text, 2000), style) for text, style in _facts(definition, hidden))


def _facts(definition: Definition, hidden: list[Definition]) -> Iterator[tuple[str, str]]:
    yield definition.source, "dim"
    if definition.shadowed_by:
        yield f"Hidden by {definition.shadowed_by}", "yellow"
    yield from ((f"Hides {each.source}", "") for each in hidden)
    for each in definition.problems[:_MOST_PROBLEMS]:
        yield f"line {each.line}: {each.severity}: {each.message}", _STYLES.get(each.severity, "dim")
    if agent := definition.agent:
        yield f"Tools: {in_words(tools_of(definition))} \u00b7 Model: {agent.model or 'inherit'}", ""
        yield agent.description, ""
