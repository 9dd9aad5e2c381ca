"""The prompts, actions and replies of the scripted agent."""

import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

AGENT_ID = "jupyter-ai-personas::jupyter_rewind::ScriptedPersona"
AGENT_NAME = "Scripted agent"
NOTEBOOK_PATH = "analysis.ipynb"
LOAD_CELL_ID = "load"
AVATAR_PATH = Path(__file__).with_name("avatar.svg")


@dataclass(frozen=True)
class RunCell:
    """Run a cell."""

    cell: str


@dataclass(frozen=True)
class EditCell:
    """Change a cell and run it."""

    cell: str
    source: str


@dataclass(frozen=True)
class AddCell:
    """Add a cell below another and run it."""

    below: str
    source: str


@dataclass(frozen=True)
class ScriptedTurn:
    """A prompt, and the agent's response to it."""

    prompt: str
    pattern: str
    """A regular expression that matches paraphrases of `prompt`."""
    actions: tuple[RunCell | EditCell | AddCell, ...]
    reply: str


def _dedent_source(text: str) -> str:
    return dedent(text).strip()


SCRIPTED_TURNS = (
    ScriptedTurn(
        "Summarize the rides by weather",
        r"weather|summar",
        (
            RunCell(LOAD_CELL_ID),
            AddCell(
                "plot",
                _dedent_source("""
                    summary = rides.groupby("weather")["rides"].agg(["count", "mean"]).round()
                    summary.to_csv("summary.csv")
                    summary
                """),
            ),
        ),
        "I added a table of rides by weather below the plot, and saved it as `summary.csv`.",
    ),
    ScriptedTurn(
        "Add a weekly average to the plot",
        r"week|average",
        (
            RunCell(LOAD_CELL_ID),
            EditCell(
                "plot",
                _dedent_source("""
                    daily = rides.set_index("date")["rides"].asfreq("D")
                    ax = daily.plot(figsize=(7, 2.6), alpha=0.5, label="each day")
                    daily.rolling(7, center=True).mean().plot(ax=ax, label="weekly average")
                    ax.set(title="Rides per day", xlabel="")
                    ax.legend();
                """),
            ),
        ),
        "The plot now has a seven-day average over the daily counts.",
    ),
    ScriptedTurn(
        "Remove the outliers",
        r"outlier",
        (
            RunCell(LOAD_CELL_ID),
            AddCell(
                LOAD_CELL_ID,
                _dedent_source("""
                    z = (rides["rides"] - rides["rides"].mean()) / rides["rides"].std()
                    rides = rides[z.abs() < 0.5]
                    rides.to_csv("rides.csv", index=False)
                    print(len(rides), "rows left")
                """),
            ),
            RunCell("plot"),
        ),
        "I dropped the unusual days from `rides`, saved the result over `rides.csv` and redrew "
        "the plot.\n\n*That went wrong: most of your data is gone, from the kernel and from the "
        "disk. Send `/rewind`, or run `%rewind` in a cell, and go back to before this prompt. "
        "Then try **Mark the outliers instead**.*",
    ),
    ScriptedTurn(
        "Mark the outliers instead",
        r"\b(mark|flag|highlight)",
        (
            RunCell(LOAD_CELL_ID),
            AddCell(
                "plot",
                _dedent_source("""
                    z = (rides["rides"] - rides["rides"].mean()) / rides["rides"].std()
                    rides["outlier"] = z.abs() > 3
                    rides[rides["outlier"]]
                """),
            ),
        ),
        "I marked days more than three standard deviations from the mean in a new `outlier` "
        "column, and listed them. No row was dropped.",
    ),
    ScriptedTurn(
        "Convert the temperatures to Fahrenheit",
        r"convert|fahrenheit",
        (
            RunCell(LOAD_CELL_ID),
            AddCell(
                LOAD_CELL_ID,
                _dedent_source("""
                    numeric = rides.select_dtypes("number").columns
                    rides[numeric] = rides[numeric] * 1.8 + 32
                    print(f"The warmest day had {rides.temperature.max():.0f} °F")
                """),
            ),
        ),
        "The temperatures in `rides` are now in Fahrenheit.",
    ),
    ScriptedTurn(
        "List the busiest days",
        r"busiest",
        (
            # This does not run the load cell, which would repair what the conversion did.
            AddCell(
                "plot",
                _dedent_source("""
                    busiest = rides.nlargest(3, "rides")[["date", "rides"]]
                    busiest.to_csv("busiest.csv", index=False)
                    busiest
                """),
            ),
        ),
        "I listed the three busiest days, and saved them as `busiest.csv`.\n\n*Are these counts "
        "higher than the plot's? Send `/rewind trace rides.rides.max()` to find the turn that "
        "changed them. Then press **Revert this turn** on its prompt, or send `/rewind revert` "
        "with its number. The turns after it stay.*",
    ),
)

_MENU = "\n".join(f"{number}. **{turn.prompt}**" for number, turn in enumerate(SCRIPTED_TURNS, 1))

GREETING = (
    "I am a scripted agent with no model behind me, but I really edit and run cells and write "
    f"files. Send me one of these prompts:\n\n{_MENU}\n\n"
    "The third deletes data, so that you have something to rewind. The fifth makes a mistake that "
    "shows only after the sixth, so that you have something to trace and revert."
)

UNKNOWN_PROMPT_REPLY = f"I am scripted, and know only these prompts:\n\n{_MENU}"


def find_scripted_turn(message: str) -> ScriptedTurn | None:
    """Return the turn that `message` requests by number or by pattern."""
    # Rewind may prepend a notice to the prompt. Later turns have narrower patterns.
    prompt = message.strip().rpartition("\n\n")[2].lower()
    for number, turn in reversed(list(enumerate(SCRIPTED_TURNS, 1))):
        if prompt.strip(". ") == str(number) or re.search(turn.pattern, prompt):
            return turn
    return None
