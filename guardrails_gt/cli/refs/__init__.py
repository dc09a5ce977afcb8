"""`guardrails-gt refs` groups the commands that manage references."""

import typer

from guardrails_gt.cli.refs import curate, edit, preview, sync, transfer, view

app = typer.Typer(help="Import, review and lint references.", no_args_is_help=True)
app.command("import")(transfer.import_file)
app.command("sync")(sync.sync)
app.command("export")(transfer.export)
app.command("list")(view.list_references)
for command in (
    *(view.show, view.diff, view.history, view.match),
    *(edit.add, edit.approve, edit.retire, edit.rollback),
    *(preview.preview, curate.lint, curate.generate),
):
    app.command()(command)
