import shlex
import subprocess
import sys
import zipfile

from jupyter_rewind.commands.results import format_result_details
from jupyter_rewind.commands.text import render_lines


def build_wheel(directory, name, version):
    path, info = directory / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n")
    return str(path)


def test_what_a_turn_installed_is_named_with_the_command_that_puts_it_back(
    harness, tmp_path, monkeypatch
):
    for name in ("PIP_NO_INDEX", "PIP_DISABLE_PIP_VERSION_CHECK", "UV_OFFLINE"):
        monkeypatch.setenv(name, "1")
    (target := tmp_path / "it's a target; really").mkdir()
    install = ["uv", "pip", "install", "-q", "--offline", "--no-cache", "--python", sys.executable]
    install += ["--target", str(target)]
    subprocess.run([*install, build_wheel(tmp_path, "alpha", "1.0")], check=True)
    harness.run(f"import subprocess, sys; sys.path.append({str(target)!r})")
    wheels = [build_wheel(tmp_path, "alpha", "2.0"), build_wheel(tmp_path, "beta", "0.3")]
    seq = harness.run_turn(f"subprocess.run({[*install, *wheels]!r}, check=True)")
    harness.rewind.diff(seq)
    subprocess.run([*install, build_wheel(tmp_path, "mine", "1.0")], check=True)

    expected = [("alpha", "1.0", "2.0"), ("beta", None, "0.3")]
    details, preview = harness.rewind.show(seq), harness.rewind.restore(seq, dry_run=True)
    result = harness.rewind.restore(seq)
    for report in (details, preview, result):
        assert [(each.name, each.old, each.new) for each in report.packages] == expected
        assert report.package_commands == result.package_commands
    assert result.complete and (target / "beta.py").exists()
    lines = render_lines(format_result_details(result, "rewind")).splitlines()
    assert {"  alpha 1.0 → 2.0", *(f"  {c}" for c in result.package_commands)} <= set(lines)
    with harness.rewind.turn("Go on") as turn:
        assert all(command in turn.notice for command in result.package_commands)

    assert [shlex.split(command)[-1] for command in result.package_commands] == [
        "beta",
        f"alpha @ {(tmp_path / 'alpha-1.0-py3-none-any.whl').as_uri()}",
    ]
    subprocess.run(" && ".join(result.package_commands), shell=True, check=True)
    assert not (target / "beta.py").exists()
    assert harness.rewind.restore(seq, dry_run=True).packages == ()
    assert [each.name for each in harness.rewind.cherry_pick(seq, dry_run=True).packages] == [
        "alpha",
        "beta",
    ]
