"""Scans and loads variables in the test's own process."""

import base64
from importlib import import_module

from jupyter_rewind.kernel import bootstrap, payload
from jupyter_rewind.kernel.protocol import PACKAGE

LIMITS = {"max_bytes": 1 << 30, "max_seconds": 600}


def import_payload(name):
    # Under the package's own name, the payload's objects would count as handles.
    bootstrap.install_payload(PACKAGE, payload.pack_sources(), "dispatch")
    return import_module(f"{PACKAGE}.{name}")


def create_budget():
    detector = import_payload("credentials").CredentialDetector()
    return import_payload("budget").Budget(LIMITS, set(), detector)


def scan_variables(variables):
    scan = import_payload("scan")
    history = scan.ScanHistory()
    return scan.Scan(create_budget(), variables, "process", history).run(variables, set(), [])


def load_variables(result):
    refs = {ref for group in result.groups for ref in group.refs}
    chunks = {ref: base64.b64encode(result.new_chunks[ref]).decode() for ref in refs}
    context = import_payload("pickler").PicklingContext(create_budget(), {}, "process", {})
    source = import_payload("chunks").ChunkSource({}, chunks)
    loader = import_payload("loader").Loader(source, context, ())
    return {n: v for group in result.groups for n, v in loader.load_group(group.id).items()}
