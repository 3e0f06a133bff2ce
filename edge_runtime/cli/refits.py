"""The commands for the long term: how good it is, what to check, and how it learns."""

from typing import Annotated

import typer

from edge_runtime.cli import options
from edge_runtime.cli.edits import sitting_out
from edge_runtime.cli.output import complain, emit, say, share, table
from edge_runtime.cli.target import Target
from edge_runtime.results.words import count


def suspects(
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="List so many at most.")] = 50,
    *,
    target: Target,
) -> None:
    """List the labels that the other examples contradict."""
    with target.reach(read_only=True) as learner:
        found = learner.suspects(limit)
    if target.as_json:
        for suspect in found:
            emit(suspect)
    elif found:
        table(
            ["id", "label", "looks like", "doubt"],
            ([s.id, s.label, s.suggested, share(s.doubt)] for s in found),
            [0, 3],
        )
        say("\nLook at them on the page, or with `examples --out`. `relabel` and `forget` take their ids.")
    else:
        say("No label is contradicted by the others.")


def refit(
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME|FILE.onnx", help="Move every example to this backbone.")
    ] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Go back to the model before the latest refit.")] = False,
    models: options.Models = None,
    provider: options.Provider = None,
    *,
    feeding: options.Feeding,
    target: Target,
) -> None:
    """Look for a better model now. It is swapped in if it validates better."""
    from edge_runtime.backbones.choice import resolve

    choice = feeding.choice(backbone)
    if rollback and choice:
        raise typer.BadParameter("--rollback goes back to the backbone before by itself. Leave out --backbone.")
    with target.reach(models=models, provider=provider) as learner:
        now, before = learner.status(), learner.backbone_spec()
        new = resolve(choice, before) if choice else None
        if new and not new.spec.built_in and new.spec != before:
            complain(f"{new.spec.name} gets {new.spec.preprocessing}. If not, give --mean, --std or --bgr.")
        complain(f"Refitting {count(sum(now.classes.values()), 'example')}. This may take minutes.")
        done = learner.roll_back() if rollback else learner.refit(new)
        out = learner.status().sitting_out
    sentence = f"{done.reason} It is '{done.backbone}' with {done.recipe}."
    if done.before is not None and done.after is not None:
        change = f"{share(done.before, 1)} before, " if done.swapped else ""
        sentence += f" Estimated accuracy: {change}{share(done.after, 1)} now."
        sentence += " `edge-runtime refit --rollback` goes back." * (done.after < done.before and not rollback)
    target.report(f"{sentence} {sitting_out(out)}".strip(), done, sitting_out=out)


def window(
    examples: Annotated[int | None, typer.Argument(min=1, max=10**9, metavar="[N]", help="For each class.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Use every example again.")] = False,
    *,
    target: Target,
) -> None:
    """Show or set how many of each class's newest examples count. The older ones stay stored."""
    if examples and off:
        raise typer.BadParameter("Give a number or --off, not both.")
    with target.reach(read_only=not (examples or off)) as learner:
        if examples or off:
            learner.set_window(examples)
        now = learner.status().window
    target.report(
        f"The newest {count(now, 'example')} of each class count." if now else "Every example counts.", window=now
    )
