"""Private names of jupyter-ai-jupyternaut."""

from typing import Any

from jupyter_rewind.compat.probes import require_attributes


def resolve_model(persona: Any) -> tuple[str | None, dict[str, Any]]:
    """Return the id of the persona's model, or None if it has none, and the model's options."""
    require_attributes(persona, "_resolve_model")
    model_id, options = persona._resolve_model()
    return model_id, options
