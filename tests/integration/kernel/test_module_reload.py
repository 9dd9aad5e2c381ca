"""A kernel runs the source that a restore wrote, whatever bytecode Python has cached."""

import pytest

SOURCE = "def get_answer(): return {}\n"


def cache_stale_bytecode(harness, module):
    """Cache bytecode for the current source that Python also accepts for the restored source.

    A timestamp-based cache does that if the restore writes the same size in the same second. An
    unchecked one does it at any time, so the test does not depend on the clock.
    """
    harness.run(f"""
        import py_compile
        py_compile.compile(
            {module.name!r}, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
        )
    """)


def test_an_imported_module_is_not_reloaded_from_stale_bytecode(any_harness):
    harness = any_harness
    module = harness.directory / "utils.py"
    module.write_text(SOURCE.format(1))
    with harness.rewind.turn("Edit the module") as turn:
        module.write_text(SOURCE.format(2))
        cache_stale_bytecode(harness, module)
    harness.kernel.run_as_user("import utils; assert utils.get_answer() == 2")
    harness.restore(turn.seq)
    assert harness.evaluate("utils.get_answer()") == 1


def test_a_module_that_is_imported_after_the_restore_is_not_loaded_from_stale_bytecode(any_harness):
    harness = any_harness
    module = harness.directory / "utils.py"
    module.write_text(SOURCE.format(1))
    with harness.rewind.turn("Edit the module") as turn:
        module.write_text(SOURCE.format(2))
        cache_stale_bytecode(harness, module)
    harness.restore(turn.seq)
    assert harness.evaluate("__import__('utils').get_answer()") == 1


def test_a_module_with_aliases_and_undefined_annotations_is_reloaded(harness):
    module = harness.directory / "utils.py"
    source = """
lazy import colorsys
type Answer = int
class Tool:
    def use(self, other: Undefined = None) -> Answer: return {}
"""
    module.write_text(source.format(1))
    with harness.rewind.turn("Edit the module") as turn:
        module.write_text(source.format(2))
    harness.kernel.run_as_user("import utils; tool = utils.Tool()")
    harness.restore(turn.seq)
    assert harness.evaluate("tool.use()") == 1
    assert f"now uses the restored {harness.directory.name}/utils.py" in " ".join(
        harness.result.notes
    )


@pytest.mark.parametrize("files", [["__init__.py", "tools.py"], ["tools.py"]])
def test_a_package_that_a_turn_created_can_no_longer_be_imported(harness, files):
    package = harness.directory / "created_package"
    with harness.rewind.turn("Create a package") as turn:
        package.mkdir()
        for name in files:
            (package / name).write_text(SOURCE.format(1))
        harness.run("""
            import importlib, py_compile
            importlib.invalidate_caches()
            py_compile.compile("created_package/tools.py")
            import created_package.tools
        """)
    harness.restore(turn.seq)
    assert not package.exists()
    harness.run("""
        try:
            import created_package
            outcome = "imported"
        except ModuleNotFoundError:
            outcome = "not found"
    """)
    assert harness.evaluate("outcome") == "not found"
