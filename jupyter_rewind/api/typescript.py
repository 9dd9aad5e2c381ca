"""Print the diagnostic catalogs as a TypeScript module, for the front end's translator."""

import json
import pkgutil

from jupyter_rewind import diagnostics
from jupyter_rewind.diagnostics.core import get_templates

_HEADER = """\
// Generated from jupyter_rewind/diagnostics by `npm run generate`. Do not edit.

/** Marks each template for extraction into a translation catalog. */
const trans = { __: (template: string) => template };

/** The English template of each diagnostic code. */
export const TEMPLATES = {
"""


def format_template_module() -> str:
    """Return the source of labextension/src/generated/diagnostics.ts."""
    # JupyterLab's translator reads `%1` as a placeholder and `%%` as a percent sign.
    entries = [
        f"  '{code}': trans.__({json.dumps(template.replace('%', '%%'))}),\n"
        for module in pkgutil.iter_modules(diagnostics.__path__)
        for code, template in get_templates(module.name).items()
    ]
    return _HEADER + "".join(entries) + "};"


if __name__ == "__main__":
    print(format_template_module())
