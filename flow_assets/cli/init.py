"""The `init` command."""

import importlib.resources
import os
import re
import shlex
import tempfile
from pathlib import Path

import click

from flow_assets.cli.app import App, pass_app


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
@pass_app
def init(app: App, folder: Path) -> None:
    """Create a small working project in DIR. No file is overwritten."""
    from flow_assets.common.errors import BuildError
    from flow_assets.storage.local import explained
    from loader.errors import some

    files = _starter_files(re.sub(r"[^A-Za-z0-9_]+", "_", Path(os.path.abspath(folder)).name).strip("_") or "project")
    # Settings that the user has are kept, and are no reason to refuse.
    kept = [name for name in (".gitignore", ".vscode/settings.json") if os.path.lexists(folder / name)]
    ours = [name for name in files if name not in kept]
    if taken := [name for name in [*ours, "project.yaml"] if os.path.lexists(folder / name)]:
        raise BuildError(f"{folder} already has {some(taken)}", hint="Name a new folder.")
    with explained("create", str(folder)):
        for name in ours:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name in ours:
            with (folder / name).open("xb") as file:
                file.write(files[name])
    for name in kept:
        app.terminal.warn(f"{folder / name} is left as it is. You may want to add:\n{files[name].decode().rstrip()}")
    app.terminal.say(f"Created a project in {folder}. Next:\n  cd {shlex.quote(str(folder))}")
    app.terminal.say("  flow-assets job build\n  flow-assets relation show revenue\n  flow-assets test run")


def _starter_files(name: str) -> dict[str, bytes]:
    from flow_assets.documentation.reference.json_schema import write_editor_schemas

    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        for source in (importlib.resources.files("flow_assets.cli") / "starter").iterdir():
            (draft / source.name).mkdir()
            for file in source.iterdir():
                (draft / source.name / file.name).write_bytes(file.read_bytes())
        (draft / "project.yml").write_text(f'name: "{name}"\nversion: "0.1"\n\nmodules:\n  - model\n  - test\n')
        (draft / ".gitignore").write_text("/output/\n/.flow-assets/\n/metastore_db/\n/spark-warehouse/\n")
        write_editor_schemas(draft)
        return {str(path.relative_to(draft)): path.read_bytes() for path in sorted(draft.rglob("*")) if path.is_file()}
